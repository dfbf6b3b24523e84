from coldaisle_lab.bench.speed.timing import Cost, rows


def test_a_slow_plugin_command_and_a_feature_that_outgrows_its_input_are_misses():
    small = {"kubectl coldaisle map": Cost(2.5, 1), "train": Cost(9, 1), "place": Cost(1, 1)}
    large = {"kubectl coldaisle map": Cost(3, 2), "train": Cost(9, 10), "place": Cost(1, 11)}
    missed = [row.measure for row in rows({60: small, 600: large}) if not row.met]
    assert missed == ["kubectl coldaisle map: 60 nodes", "place: CPU, 600 over 60 nodes"]
