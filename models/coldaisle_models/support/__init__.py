"""Small helpers that know nothing of halls: arrays, errors, schemas and text."""
