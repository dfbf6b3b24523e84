"""How a zone's power and inlets answer load, by its trained models."""
