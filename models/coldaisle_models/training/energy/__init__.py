"""Learning how temperature changes the power of `servers` and of the cooling `plant`.

Both are Bayesian regressions on hourly means, by the one method in `regression`.
"""
