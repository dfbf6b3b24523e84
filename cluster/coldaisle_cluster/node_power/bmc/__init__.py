"""The drivers of BMCs. Each imports its library only when it is used."""
