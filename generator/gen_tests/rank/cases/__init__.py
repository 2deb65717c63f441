"""Collecting the cases of a module, running them, and recording how each one ends."""
