import pytest

from coldaisle_cluster.objects.pods import PodInfo
from coldaisle_cluster.state.usage import RENEW_SECONDS, UsageTable
from coldaisle_operator.usage.learning import (
    FORGOTTEN_SECONDS,
    MATURE_SECONDS,
    MAX_TABLE_BYTES,
    TRUSTED_SAMPLES,
    Average,
    is_worth_writing,
    learn,
    recall,
    tabulate,
)
from tests.builders import NOW, owned_pod

DB = "shop/StatefulSet/db"


def pod(name, age=3600):
    return PodInfo.of(owned_pod(name, "db", "4", "a", NOW - age), NOW)


def learned(pods, samples, rounds=TRUSTED_SAMPLES, averages=None, every=1):
    averages = averages or {}
    for number in range(rounds):
        averages = learn(averages, pods, samples, NOW + number * every)
    return {name: use.busy_cores for name, use in tabulate(averages, {}, NOW).workloads.items()}


def table(at=NOW, **cores):
    return UsageTable(checked_at=at, workloads={n: (c, None, 0) for n, c in cores.items()})


def test_a_workload_uses_the_mean_of_its_measured_pods():
    pods = [pod("p"), pod("q"), pod("unmeasured")]
    assert learned(pods, {"shop/p": 1, "shop/q": 2, "other/p": 9}) == {DB: 1.5}


def test_young_pods_and_few_samples_are_not_trusted():
    assert learned([pod("p", MATURE_SECONDS - 10)], {"shop/p": 1}) == {}
    assert learned([pod("p")], {"shop/p": 1}, TRUSTED_SAMPLES - 1) == {}


def test_a_spike_moves_the_figure_little_and_a_lasting_change_wins():
    settled = {DB: Average(1.0, 1000, NOW - 60)}
    assert learned([pod("p")], {"shop/p": 4}, 1, settled)[DB] < 1.1
    assert learned([pod("p")], {"shop/p": 4}, 180, settled, 60)[DB] == pytest.approx(4, abs=0.1)


def test_what_was_learned_outlives_the_pods_and_a_restart_but_not_for_ever():
    published = tabulate({DB: Average(2.0, 99, NOW)}, {DB: Average(0.5, 99, NOW)}, NOW)
    cpu, gpu = recall(UsageTable.model_validate_json(published.model_dump_json()))
    assert tabulate(learn(cpu, [], {}, NOW + 7 * 86_400), gpu, NOW) == published
    assert learn(cpu, [], {}, NOW + FORGOTTEN_SECONDS + 1) == {}


def test_the_table_fits_a_config_map_and_keeps_what_was_seen_last():
    averages = {f"{n:0300}": Average(123456.789, 9, NOW + n) for n in range(4000)}
    full = tabulate(averages, {name: Average(0.123, 9, NOW) for name in averages}, NOW)
    assert 0.95 * MAX_TABLE_BYTES < len(full.model_dump_json()) < MAX_TABLE_BYTES + 100
    assert f"{3999:0300}" in full.workloads


@pytest.mark.parametrize(
    ("new", "worth"),
    [
        pytest.param(table(big=4.2, tiny=0.015), False, id="noise"),
        pytest.param(table(big=5, tiny=0.005), True, id="a real change"),
        pytest.param(table(big=4, tiny=0.005, more=1), True, id="a new workload"),
        pytest.param(table(NOW + RENEW_SECONDS, big=4, tiny=0.005), True, id="renewal"),
    ],
)
def test_only_a_real_change_is_written(new, worth):
    assert is_worth_writing(new, table(big=4, tiny=0.005)) == worth
