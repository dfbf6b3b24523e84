"""Readings from Prometheus, for the collector, training and the commands. It needs no cluster.

`queries` asks for the series, `matching` finds each one's node, `sensor_choice` takes the right
sensor of a node, and `best_values` the best exporter. `latest` and `history` run those steps.
"""
