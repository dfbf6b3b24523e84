"""What the benchmarks share: rows, halls, commands and the idle extender."""
