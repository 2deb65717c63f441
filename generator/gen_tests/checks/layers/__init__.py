"""Finding the first layer that goes wrong, once a step is known to have."""
