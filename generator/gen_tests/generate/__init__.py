"""Rows to text to files."""
