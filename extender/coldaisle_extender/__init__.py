"""The scheduler extender: chooses each pod's node by predicted heat and power."""
