"""The arithmetic of a comparison. It knows no framework."""
