"""All of warm starts, behind `start.start`. See "Warm starts" in docs/architecture.md."""
