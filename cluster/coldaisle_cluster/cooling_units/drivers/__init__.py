"""One driver for each protocol. Each imports its library, so import it only when it is needed."""
