"""The Kopf operator. Each folder with `handlers` is one concern, and `service` lists them."""
