"""Why a pod goes where it goes, and how a node stands, in kelvin and watts.

`decide` and `judge` make every verdict. This package only finds the figures behind them.
"""
