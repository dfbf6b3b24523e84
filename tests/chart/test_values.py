"""The values' schema, and the objects that only some values bring."""

import json

import pytest
import yaml

from coldaisle_dev.values_schema import with_zone_definitions
from coldaisle_lab.cluster.chart import Chart, chart_folder
from coldaisle_lab.errors import LabError
from coldaisle_models.policy.zone import ZonePolicy

SCHEMA = json.loads((chart_folder() / "values.schema.json").read_bytes())
ATTACH = {"enabled": True, "clusterIP": "10.96.0.80", "tlsSecret": "tls"}
REFUSED = {
    "a mistyped value": ({"shadwo": True}, "shadwo"),
    "a mistyped nested value": ({"rebalancing": {"allowEvictions": True}}, "allowEvictions"),
    "text that would count as true": ({"rebalancing": {"allowEviction": "no"}}, "allowEviction"),
    "an unknown credential": ({"prometheus": {"credentials": {"pass": {}}}}, "pass"),
    "a URL without a scheme": ({"prometheus": {"url": "prometheus:9090"}}, "url"),
    "a mistyped field of a zone": ({"zones": {"a": {"redline": 25}}}, "redline"),
    "a zone's field in the wrong place": ({"zones": {"a": {"advice": {"strict": 1}}}}, "strict"),
    "a redline in Fahrenheit": ({"zones": {"a": {"redlineCelsius": 80}}}, "redlineCelsius"),
    "a ceiling of nothing": ({"zones": {"a": {"utilizationCeiling": 0}}}, "utilizationCeiling"),
    "a zone that cannot be named so": ({"zones": {"Hall A": {}}}, "Hall A"),
    "a name for the extender's address": ({"attach": ATTACH | {"clusterIP": "ext"}}, "clusterIP"),
    "attaching without an address": ({"attach": ATTACH | {"clusterIP": ""}}, "attach.clusterIP"),
    "attaching without TLS": ({"attach": ATTACH | {"tlsSecret": ""}}, "attach.tlsSecret"),
    "no ports, which would open all": ({"networkPolicy": {"apiServer": {"ports": []}}}, "ports"),
}


@pytest.mark.parametrize(("values", "named"), REFUSED.values(), ids=REFUSED)
def test_a_mistake_is_refused_by_name(programs, values, named):
    with pytest.raises(LabError, match=named):
        Chart.render(programs, values)


def test_the_zones_schema_is_what_make_generate_writes():
    assert with_zone_definitions(SCHEMA) == SCHEMA


def test_a_zone_holds_only_what_was_given_and_may_be_given_anything(programs):
    zones = {
        "empty": {},
        "full": ZonePolicy(fixed_supply_celsius=18).model_dump(mode="json"),
        "7": yaml.safe_load("{rebalancing: {mode: Off}, rackPowerCapsWatts: {'007': 1200000}}"),
    }
    made = Chart.render(programs, {"zones": zones}).of_kind("CoolingZone")
    assert {zone["metadata"]["name"]: zone["spec"] for zone in made} == zones


def test_the_users_priority_class_replaces_the_charts(programs):
    chart = Chart.render(programs, {"priorityClassName": "mine"})
    names = {chart.pod_of(name)["spec"]["priorityClassName"] for name in ("operator", "extender")}
    assert (names, chart.of_kind("PriorityClass")) == ({"mine"}, [])


def test_an_attached_scheduler_reaches_the_tls_port_through_the_service(programs):
    chart = Chart.render(programs, {"attach": ATTACH | {"clusterIP": "fd00::50"}})
    service, pod = chart.find("Service", "extender")["spec"], chart.pod_of("extender")
    (extender,), (container,) = (
        chart.scheduler_configuration()["extenders"],
        pod["spec"]["containers"],
    )
    (port,), (mount,) = service["ports"], container["volumeMounts"]
    numbers = {each["name"]: each["containerPort"] for each in container["ports"]}

    assert (extender["urlPrefix"], port["port"]) == (f"https://[{service['clusterIP']}]", 443)
    assert service["selector"].items() <= pod["metadata"]["labels"].items()
    assert f"--tls-address=:{numbers[port['targetPort']]}" in container["args"]
    assert f"--tls-dir={mount['mountPath']}" in container["args"]
    assert pod["spec"]["volumes"] == [{"name": mount["name"], "secret": {"secretName": "tls"}}]
    assert container["lifecycle"]["preStop"]["sleep"]["seconds"] > 0


API, DNS = {443, 6443}, {53}
PROMETHEUS = {"prometheus": {"url": "http://prometheus:9090/a:1"}}
WEBHOOK = {"advice": {"webhookSecret": "cooling"}, "networkPolicy": {"webhook": {"ports": [7000]}}}
BEHIND_A_SERVICE = {"networkPolicy": {"prometheus": {"ports": [10902]}}}
EGRESS = {
    "alone": ([], API),
    "Prometheus": ([PROMETHEUS], API | DNS | {9090}),
    "its scheme's port": ([{"prometheus": {"url": "http://[fd00::1]"}}], API | DNS | {80}),
    "its pods' port": ([PROMETHEUS, BEHIND_A_SERVICE], API | DNS | {10902}),
    "a webhook": ([WEBHOOK], API | DNS | {7000}),
    "a webhook in shadow mode": ([WEBHOOK, {"shadow": True}], API),
    "cooling units": (
        [{"networkPolicy": {"coolingUnits": {"ports": [502], "udpPorts": [161]}}}],
        API | DNS | {502, 161},
    ),
    "attached": ([{"attach": ATTACH}], API),
}


@pytest.mark.parametrize(("values", "operators"), EGRESS.values(), ids=EGRESS)
def test_the_network_policy_opens_the_served_ports_and_the_needed_ones(programs, values, operators):
    def ports(rules):
        assert all(rule["ports"] for rule in rules)
        return {each["port"] for rule in rules for each in rule["ports"]}

    chart = Chart.render(programs, {"networkPolicy": {"enabled": True}}, *values)
    for component, needed in {"operator": operators, "scheduler": API}.items():
        policy = chart.find("NetworkPolicy", component)["spec"]
        pod = chart.find("Deployment", component)["spec"]["template"]
        served = {p["containerPort"] for each in pod["spec"]["containers"] for p in each["ports"]}
        assert policy["podSelector"]["matchLabels"].items() <= pod["metadata"]["labels"].items()
        assert (ports(policy["ingress"]), ports(policy["egress"])) == (served, needed)


def test_the_network_policy_names_the_users_peers(programs):
    scrapers, masters = [{"podSelector": {}}], [{"ipBlock": {"cidr": "10.0.0.0/29"}}]
    given = {"enabled": True, "metrics": {"from": scrapers}, "apiServer": {"to": masters}}
    for policy in Chart.render(programs, {"networkPolicy": given}).of_kind("NetworkPolicy"):
        (ingress,), (egress,) = policy["spec"]["ingress"], policy["spec"]["egress"]
        assert (ingress["from"], egress["to"]) == (scrapers, masters)


@pytest.mark.parametrize("allowed", [True, False])
def test_bmcs_can_be_reached_only_where_nodes_may_be_switched(programs, allowed):
    peers = [{"ipBlock": {"cidr": "10.9.0.0/24"}}]
    values = {"networkPolicy": {"enabled": True, "bmcs": {"to": peers}}}
    chart = Chart.render(programs, values | {"power": {"allowSwitching": allowed}})
    ports = [{"protocol": "TCP", "port": 443}, {"protocol": "UDP", "port": 623}]
    reaching = {
        policy["metadata"]["name"]
        for policy in chart.of_kind("NetworkPolicy")
        if {"to": peers, "ports": ports} in policy["spec"]["egress"]
    }
    assert reaching == ({"coldaisle-operator", "coldaisle-start-nodes"} if allowed else set())
