"""Finding how to call a model, and what its outputs mean."""
