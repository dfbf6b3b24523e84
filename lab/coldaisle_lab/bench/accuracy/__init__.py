"""How true the models, `assess` and `verify` are."""
