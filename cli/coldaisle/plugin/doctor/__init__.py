"""`kubectl coldaisle doctor`: one read of the cluster, and then pure checks."""
