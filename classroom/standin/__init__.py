"""A strict Messages server on 127.0.0.1, whose replies come from a function and not a model."""
