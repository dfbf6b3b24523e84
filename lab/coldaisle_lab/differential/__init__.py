"""Random mixes of workloads, placed by Coldaisle and by the stock scheduler on the same nodes."""
