"""Paddle's part of the checks."""
