"""Which value each node gets from a real Prometheus or VictoriaMetrics, live and in history."""

import csv
import json
import time
from itertools import product
from pathlib import Path

import pytest

from coldaisle_models.hall.readings import UNIT_PREFIX
from coldaisle_operator.sources.history import HistoryReader, survey
from coldaisle_operator.sources.latest import LatestReader
from coldaisle_operator.sources.matching.names import Directory, Machine
from coldaisle_operator.sources.queries.feeds import build_feeds
from coldaisle_operator.sources.queries.prometheus import (
    _LONGEST_GET_CHARACTERS,
    _PARAMETERS,
    Prometheus,
)
from coldaisle_operator.sources.queries.source import Source
from coldaisle_operator.usage.queries import GPU_QUERY
from tests.operator.sources.sensor_cases import (
    ACTIVE,
    BAD,
    CASES,
    CPU,
    FAN,
    INLET,
    INLETS,
    INTEL,
    MACHINES,
    NODES,
    OTHER_AIR,
    OTHER_POWER,
    POWER,
    UTIL,
    air,
    kepler,
    mig,
    watts,
)
from tests.operator.sources.support import prometheus_with, sample, victoria_metrics_with

BMC_SAMPLES = Path(__file__).parents[4] / "shared" / "data" / "bmc-samples"
SUPPLIES = {"halved-0": CASES["two supplies"], "halved-1": CASES["idrac_exporter's supplies"]}
# Each CPU's seconds by mode, a given number of seconds ago, and the host's use.
TENTH = {"idle": lambda ago: -0.9 * ago, "user": lambda ago: -0.1 * ago}
STILL = dict.fromkeys(("idle", "user"), lambda _: 0)
HOSTS = {
    "offline": ([TENTH, STILL], 0.1),
    "saturated": ([TENTH, STILL | {"nice": lambda ago: -ago}], 0.55),
    "leaping": ([TENTH, TENTH | {"idle": lambda ago: -0.9 * ago + 9e3 * (ago < 40)}], 0.1),
    "falling": ([TENTH, TENTH | {"idle": lambda ago: -0.9 * ago - 9e3 * (ago < 40)}], 0.1),
    "rebooted": ([dict.fromkeys(TENTH, lambda ago: -9e5 * (ago < 40) - ago / 2)], None),
}

# Each gives 21 for node a, from a sample that is older than the series that it is joined to.
EXPRESSIONS = {
    "a selector": "air",
    "arithmetic": "-(-air * 2) / scalar(two)",
    "a filter": "air > 0",
    "an aggregation": "avg by (node) (air)",
    "an aggregation without": "max without (job) (air)",
    "a selection": "topk(1, air)",
    "a range function": "max_over_time(air[10m])",
    "a subquery": "quantile_over_time(0.5, air[4m:10s])",
    "a relabelling": r'label_replace(bmc_air, "node", "$1", "bmc", "(.*)\\.ipmi") # "why"',
    "a raw string": r"label_replace(bmc_air{bmc=~`.\.ipmi`}, 'node', '$1', 'bmc', '(.).*')",
    "a join": "bmc_air * on (bmc) group_left (node) bmc_info",
    "a join from the right": "bmc_info * on (bmc) group_right (node) bmc_air",
    "a fallback": "no_such_air or air",
    "an intersection": "air and on (node) bmc_info == 1",
    "a difference": "air unless on (node) bmc_info == 0",
}


def measured_listings():
    with (BMC_SAMPLES / "harvard_ipmi_sdr.csv").open() as file:
        return list(csv.DictReader(file))


def measured_samples(now):
    metrics = {"degrees C": "ipmi_temperature_celsius", "Watts": "ipmi_power_watts"}
    for number, row in enumerate(measured_listings()):
        value, _, unit = row["reading"].partition(" ")
        if unit in metrics:
            labels = {"instance": row["host"], "id": number, "name": row["sensor"]}
            yield sample(metrics[unit], value, now, **labels)
    for each in json.loads((BMC_SAMPLES / "hpe_redfish_thermal.json").read_text())["Temperatures"]:
        labels = {"instance": "hpe-ilo", "sensor": each["Name"]}
        yield sample("redfish_chassis_temperature_celsius", each["ReadingCelsius"], now, **labels)


def samples(now):
    for case, (series, *_) in CASES.items():
        for metric, labels, value in series:
            yield sample(metric, value, now, instance=f"{NODES[case]}-bmc:623", **labels)
    if BMC_SAMPLES.is_dir():
        yield from measured_samples(now)
    yield sample("air", 21, now - 100, node="a")
    yield sample("bmc_air", 21, now - 100, bmc="a.ipmi")
    yield sample("bmc_info", 1, now - 70, bmc="a.ipmi", node="a")
    yield sample("two", 2, now - 70)
    for zone, celsius in {"east": 15, "west": 16, "north": 17}.items():
        yield sample("supply", celsius, now, zone=zone)

    for ago, inlet in ((240, 21), (180, 21), (120, 127), (60, "NaN"), (0, 22)):
        for metric, labels, value in air(("Ambient Temp", 30), ("Ambient Temp", inlet)):
            yield sample(metric, value, now - ago, node="r510", **labels)
    for ago, pod, inlet in ((240, "a", 20), (180, "a", 20), (120, "b", 29), (60, "b", 30)):
        supplies = watts(*zip(INTEL, (10 * inlet, 0), strict=True))
        for metric, labels, value in air(("Ambient Temp", 35), ("Ambient Temp", inlet)) + supplies:
            yield sample(metric, value, now - ago - 5, instance="restarted", pod=pod, **labels)
    for replica, agos in {"a": (240, 180), "b": (240, 120, 60)}.items():
        for ago in agos:
            labels = {"instance": "replicated", "name": "Inlet Temp", "replica": replica}
            yield sample("ipmi_temperature_celsius", 25 - ago / 60, now - ago - 5, **labels)
    for node, (series, *_) in SUPPLIES.items():
        for (metric, labels, value), agos in zip(series, ((400, 340, 0), (400, 340)), strict=True):
            yield from (sample(metric, value, now - ago, node=node, **labels) for ago in agos)
        for (metric, labels, _), ago, value in (
            *((each, ago, 150) for each in series for ago in (400, 340)),
            (series[0], 0, 290),
        ):
            yield sample(metric, value, now - ago, node=f"{node}-pulled", **labels)
    for ago, outputs in ((40, (141, 141)), (10, (282,))):
        for metric, labels, value in kepler("PowerSupply", *outputs):
            yield sample(metric, value, now - ago, node_name="standing-by", **labels)
    for ago in range(150, -1, -30):
        for host, (cpus, _) in HOSTS.items():
            for cpu, modes in enumerate(cpus):
                for mode, seconds in modes.items():
                    labels = {"instance": f"{host}:9100", "cpu": cpu, "mode": mode}
                    yield sample("node_cpu_seconds_total", 1e6 + seconds(ago), now - ago, **labels)
    for ago in (210, 150, 30):
        for mode, seconds in TENTH.items():
            labels = {"instance": "missed:9100", "cpu": 0, "mode": mode}
            yield sample("node_cpu_seconds_total", 1e6 + seconds(ago), now - ago, **labels)
    for server, inlet in (("relay.ilo.example.com", 22), ("polled-bmc", 24), ("10.9.9.9", 23)):
        labels = {"host": "relay", "instance": "relay:9273", "server": server, "unit": "degrees_c"}
        yield sample("ipmi_sensor_value", inlet, now, name="ambient", **labels)
    for unit, celsius in enumerate((16, 18, 127)):
        yield sample("units", celsius, now, unit=unit, pod="snmp", node="host", instance="crac")
    for unit, agos in {"chiller": (240, 180, 120, 60, 0), "pumps": (240, 180)}.items():
        for ago, replica in product(agos, "ab"):
            yield sample("plant", 4000, now - ago - 5, unit=unit, node="host", replica=replica)
    for metric, labels, value in mig(UTIL, (3, 0)) + mig(ACTIVE, (3, 0.9)):
        yield sample(metric, value, now, namespace="ml", pod="sliced", **labels)
    yield sample(UTIL, 40, now, exported_namespace="ml", exported_pod="whole", pod="dcgm")
    yield sample("ipmi_dcmi_power_consumption_watts", 300, now - 250, node="dead")
    # The host came up only 30 s ago.
    for ago in (30, 15, 0):
        for metric, labels, per_second in (
            *(("cpu_seconds", {"cpu": n, "mode": "idle"}, idle) for n, idle in enumerate((0.8, 0))),
            ("cpu_seconds", {"cpu": 0, "mode": "iowait"}, 0.2),
            ("cpu_seconds", {"cpu": 1, "mode": "user"}, 1),
        ):
            value = 1e6 - per_second * ago
            yield sample(f"node_{metric}_total", value, now - ago, instance="host:9100", **labels)
    for ago in range(300, -1, -15):
        for metric, device, per_second in (
            ("disk_io_time_seconds", "nvme0n1", 0.3),
            ("disk_io_time_seconds", "dm-0", 1),
            *((f"network_{way}_bytes", "eno1", 100) for way in ("receive", "transmit")),
            *((f"network_{way}_bytes", "veth1", 900) for way in ("receive", "transmit")),
        ):
            labels = {"instance": "host:9100", "device": device}
            yield sample(f"node_{metric}_total", 1e6 - per_second * ago, now - ago, **labels)
    for device in ("eno1", "veth1"):
        yield sample("node_network_speed_bytes", 1000, now, instance="host:9100", device=device)


class Server:
    def __init__(self, url, now, keeps_nan):
        self.url, self.now, self.keeps_nan = url, now, keeps_nan

    def latest(self, machines, **source):
        return LatestReader(Source(self.url, **source)).read(machines, self.now)

    def reader(self, machines, steps, nodes=None, prometheus=Prometheus, **source):
        source = Source(self.url, **source)
        found = survey(Prometheus(source), build_feeds(source, machines), steps)
        directory = Directory(machines)
        return HistoryReader(prometheus(source), found, directory, nodes or directory.machines)

    def history(self, machines, minutes=0, **source):
        steps = range(self.now - 60 * minutes, self.now + 1, 60)
        return self.reader(machines, steps, **source).read(steps)

    def values(self, machines, **source):
        """By node and field. Live readings and history must agree."""
        reader = LatestReader(Source(self.url, **source))
        found, findings = reader.read(machines, self.now)
        assert not findings.errors
        live = {
            (node, field): round(each.value, 4)
            for node, own in found.items()
            for field, each in own.items()
            if each.value is not None
        }
        live |= {
            (each.node, UNIT_PREFIX + unit): celsius
            for each in machines
            for unit, celsius in reader.unit_supply_celsius[each.zone].items()
        }
        past = self.history(machines, **source).drop("time").unpivot(index="node").drop_nulls()
        assert {(node, field): value for node, field, value in past.rows()} == live
        return live


@pytest.fixture(scope="module", params=["Prometheus", "VictoriaMetrics"])
def server(request, programs):
    now, keeps_nan = int(time.time()) - 2, request.param == "Prometheus"
    pages = ["".join(samples(now))]
    with (
        prometheus_with(programs, pages) if keeps_nan else victoria_metrics_with(pages) as url,
        pytest.MonkeyPatch.context() as patch,
    ):
        # However long the tests take, live readings are those of that moment.
        patch.setitem(_PARAMETERS, "time", str(now))
        yield Server(url, now, keeps_nan)


@pytest.fixture(scope="module")
def values(server):
    return server.values(MACHINES)


@pytest.mark.parametrize("case", CASES)
def test_each_node_gets_its_own_true_sensor_or_none(server, values, case):
    if case == "a silent supply" and not server.keeps_nan:
        pytest.skip("VictoriaMetrics stores no NaN, so the supply looks as if it were not fitted")
    _, field, expected, *_ = CASES[case]
    assert values.get((NODES[case], field)) == expected


def test_every_bad_value_is_counted_once(server):
    reader = LatestReader(Source(server.url))
    first, again = (reader.read(MACHINES, server.now)[1].set_aside for _ in range(2))

    for field, word in ((INLET, "inlet"), (POWER, "power")):
        stored = [value for value in BAD[field] if value != "NaN" or server.keeps_nan]
        nodes = [NODES[f"bad {word} {value}"] for value in stored]
        assert [(first[field][node], again[field][node]) for node in nodes] == [(1, 0)] * len(nodes)


@pytest.mark.skipif(not BMC_SAMPLES.is_dir(), reason="the measured listings are not there")
def test_measured_listings_give_each_hosts_inlet_and_own_power(server):
    fields = {"Ambient Temp": INLET, "Inlet Temp": INLET, "Sys Power": POWER}
    expected = {
        (row["host"], fields[row["sensor"]]): float(row["reading"].split()[0])
        for row in measured_listings()
        if row["sensor"] in fields
    } | {("hpe", INLET): 19, ("lichtmandce03", CPU): 30}

    assert len(expected) == 29 + 28 + 2  # The one Dell is off, and its meter says 0 W.
    assert server.values([Machine(host) for host in {host for host, _ in expected}]) == expected


def test_node_exporter_gives_the_use_of_real_devices_also_just_after_a_gap(server):
    assert server.values([Machine("host")]) == {
        ("host", "cpu_utilization"): 0.5,
        ("host", "disk_utilization"): 0.3,
        ("host", "network_utilization"): 0.1,
    }


@pytest.mark.parametrize("host", HOSTS)
def test_cpu_use_comes_from_the_cpus_whose_counters_keep_time(server, host):
    assert server.values([Machine(host)]).get((host, "cpu_utilization")) == HOSTS[host][1]


def test_a_missed_scrape_is_no_load(server):
    assert server.values([Machine("missed")]).get(("missed", "cpu_utilization")) in (None, 0.1)
    assert set(server.history([Machine("missed")], 2)["cpu_utilization"].drop_nulls()) == {0.1}


def test_a_pods_gpu_use_is_that_of_its_partition(server):
    answer = Prometheus(Source(server.url)).instant(GPU_QUERY)
    found = {each["metric"]["pod"]: float(each["value"][1]) for each in answer}
    assert (found["sliced"], found["whole"]) == (0.9, 0.4)


@pytest.mark.parametrize("queries", [{}, {INLET: 'max by (host, server) ({name="ambient"})'}])
def test_a_host_that_polls_bmcs_gets_only_its_own(server, queries):
    found = server.values([Machine("relay"), Machine("polled")], queries=queries)
    assert found == {("relay", INLET): 22, ("polled", INLET): 24}


def test_a_supply_that_kepler_stops_listing_stands_by(server):
    assert server.values([Machine("standing-by")]) == {("standing-by", POWER): 300}


def test_a_zones_supply_air_is_the_mean_of_its_working_units(server):
    found = server.values(
        [Machine("host"), Machine("offline")], queries={"supply_celsius": "units"}
    )
    assert [found[node, "supply_celsius"] for node in ("host", "offline")] == [17, 17]


def test_cooling_meters_are_summed_once_each_and_unknown_while_one_is_silent(server):
    rows = server.history([Machine("replicated")], 4, queries={"cooling_watts": "plant"})
    assert rows["cooling_watts"].to_list() == [8000, 8000, None, None]


def test_a_cooling_meter_is_not_counted_in_several_zones(server):
    machines = [Machine("host", "east"), Machine("offline", "west")]
    found, findings = server.latest(machines, queries={"cooling_watts": "vector(9000)"})
    assert not any("cooling_watts" in own for own in found.values())
    assert findings.unmatched["cooling_watts"] == {"a cooling meter without a zone"}
    found = server.values(machines, queries={"cooling_watts/east": "vector(9000)"})
    assert [found.get((each.node, "cooling_watts")) for each in machines] == [9000, None]


def test_the_sensors_of_a_server_without_a_known_one_are_listed(server):
    found = server.latest(MACHINES)[1].passed_over
    assert {name for name, _ in OTHER_AIR} <= found[INLET]
    assert "Inlet Temp" not in found[INLET]
    assert {name for name, _ in OTHER_POWER} <= found[POWER]


def test_no_preset_is_too_long_for_a_proxy_that_refuses_post():
    feeds = build_feeds(Source("http://127.0.0.1"))
    queries = [q for f in feeds for q in (f.latest(), f.latest_times(), f.passed_over()) if q]
    assert max(len(str({"query": q} | _PARAMETERS)) for q in queries) < _LONGEST_GET_CHARACTERS


def test_a_preferred_sensor_is_used_where_it_exists_and_a_nodes_own_choice_wins(server):
    cases = (
        "only other air",
        "a very hot inlet",
        "a chosen inlet",
        "HPE",
        "DCMI for a failed meter",
    )
    found = server.values(MACHINES, inlet_sensors=["Temp 1"], power_sensors=["Power Supply 1"])
    assert [found[NODES[case], CASES[case][1]] for case in cases] == [15, 55, 19, 160, 300]


def test_the_users_query_replaces_the_presets_and_an_empty_one_turns_a_field_off(server):
    queries = {INLET: 'ipmi_temperature_celsius{name="Temp (1)"} + 1', POWER: ""}
    others = dict.fromkeys(("gpu_utilization", "cpu_utilization", "gpu_celsius", CPU, FAN), "")
    found = server.values(MACHINES, queries=queries | others)
    assert found == {(NODES["a chosen inlet"], INLET): 20}


def test_supply_air_goes_to_the_nodes_of_its_zone_that_have_a_series(server):
    nodes = [NODES[f"inlet {name}"] for name in INLETS[:3]]
    machines = [*map(Machine, [*nodes, "silent"], ("east", "west", "south", "east"))]
    queries = {"supply_celsius": "supply", "supply_celsius/west": "vector(18)"}

    found = server.values(machines, queries=queries)

    assert [found.get((each.node, "supply_celsius")) for each in machines] == [15, 18, None, None]
    assert server.latest(machines, queries=queries)[1].unmatched["supply_celsius"] == {"zone north"}


def test_a_namesake_does_not_stand_in_for_an_inlet_that_fails(server):
    steps = range(server.now - 240, server.now + 1, 60)
    reader = server.reader([Machine("r510")], steps)
    one_by_one = [reader.read(steps[n : n + 1])[INLET].item() for n in range(len(steps))]

    assert one_by_one == [21, 21, None, None, 22]
    assert reader.read(steps)[INLET].drop_nulls().to_list() == [21, 21, 22]


@pytest.mark.parametrize(("suffix", "after"), [("", None), ("-pulled", 290)])
@pytest.mark.parametrize("node", SUPPLIES)
def test_a_supply_whose_series_vanishes_leaves_the_power_unknown_unless_the_other_took_over(
    server, node, suffix, after, monkeypatch
):
    node += suffix
    machines, live = [Machine(node)], LatestReader(Source(server.url))
    past = server.reader(machines, range(server.now - 400, server.now + 1, 60))
    for ago, expected in ((340, 300), (0, after)):
        at = server.now - ago
        monkeypatch.setitem(_PARAMETERS, "time", str(at))
        assert live.read(machines, at)[0][node][POWER].value == expected
        assert past.read(range(at, at + 1))[POWER].to_list() == [expected]


def test_history_goes_on_when_the_exporter_gets_a_new_pod(server):
    frame = server.history([Machine("restarted")], minutes=4)
    assert frame.select(INLET, POWER).rows() == [(20, 200), (20, 200), (29, 290), (30, 300)]


def test_replicas_of_prometheus_fill_each_others_gaps(server):
    assert server.history([Machine("replicated")], minutes=4)[INLET].to_list() == [21, 22, 23, 24]


@pytest.mark.parametrize("queries", [{}, {POWER: "ipmi_dcmi_power_consumption_watts # mine"}])
def test_history_has_no_repeats_of_a_dead_series(server, queries):
    frame = server.history([Machine("dead")], minutes=4, queries=queries)
    assert frame.select("time", POWER).rows() == [(server.now - 240, 300)]


def test_a_zones_history_fetches_no_other_zones_series(server):
    fetched, node = set(), NODES["HPE"]

    class Noting(Prometheus):
        def range(self, *args):
            answer = super().range(*args)
            fetched.update(series["metric"]["instance"] for series in answer)
            return answer

    steps = range(server.now, server.now + 1)
    assert server.reader(MACHINES, steps, [node], Noting).read(steps)[POWER].to_list() == [300]
    assert fetched == {f"{node}-bmc:623"}


@pytest.mark.parametrize("promql", EXPRESSIONS.values(), ids=EXPRESSIONS)
def test_a_sample_keeps_its_true_age_through_any_query(server, promql):
    queries = {feed.field: "" for feed in build_feeds(Source(server.url))} | {INLET: promql}
    inlet = server.latest([Machine("a")], queries=queries)[0]["a"][INLET]

    assert (inlet.value, inlet.sampled_at) == (21, server.now - 100)
    assert server.history([Machine("a")], minutes=1, queries=queries)[INLET].to_list() == [21]


@pytest.mark.parametrize(
    ("promql", "cause"), [("air[5m]", "instant vector"), ("air + on () supply", "422")]
)
def test_a_failing_query_is_reported_and_spares_the_other_fields(server, promql, cause):
    found, findings = server.latest(MACHINES, queries={INLET: promql})

    assert cause in findings.errors[INLET]
    assert found[NODES["HPE"]][POWER].value == 300
