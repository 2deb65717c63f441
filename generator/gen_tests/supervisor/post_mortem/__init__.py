"""Crashes of compiled code, and the reports of sanitizers: gathered on each rank's host, and explained at the end."""
