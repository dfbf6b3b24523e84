"""`kubectl coldaisle topology`: between a topology file and the annotations in a cluster."""
