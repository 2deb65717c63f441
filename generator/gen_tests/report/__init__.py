"""The last run of one or more build trees, and one small module for each way to show it."""
