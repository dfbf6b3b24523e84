"""Servers that can be switched: emulated BMCs, and the machines and kubelets behind them."""
