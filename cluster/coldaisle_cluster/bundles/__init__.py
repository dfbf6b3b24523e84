"""Publishing model bundles in ConfigMaps, and loading them from there."""
