import numpy as np

from coldaisle_operator.sources.matching.by_correlation import best_pairs

RANDOM = np.random.default_rng(0)
DAY = 0.4 + 0.25 * np.sin(np.arange(720) / 115)[:, None]


def meters(cpu):
    return (150 + 400 * cpu) * RANDOM.normal(1, 0.015, cpu.shape)


def test_each_bmc_finds_its_host_through_gaps_and_wild_readings():
    cpu, order = DAY + RANDOM.normal(0, 0.05, (720, 20)), RANDOM.permutation(20)
    watts, chance = meters(cpu[:, order]), RANDOM.random(cpu.shape)
    watts[chance < 0.2], watts[chance > 0.998] = np.nan, 40_000
    assert best_pairs(watts, cpu) == list(enumerate(order))


def test_a_bmc_whose_host_is_not_there_finds_none():
    cpu = DAY + RANDOM.normal(0, 0.05, (720, 20))
    assert best_pairs(meters(cpu[:, :10]), cpu[:, 10:]) == []


def test_hosts_with_the_same_load_are_not_told_apart():
    cpu = RANDOM.random((720, 2))[:, [0, 0, 1]]
    assert best_pairs(meters(cpu), cpu) == [(2, 2)]
