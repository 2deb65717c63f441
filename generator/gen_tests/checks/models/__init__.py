"""The two models of a check, and what is kept of each step."""
