"""Compiled code in a test: loading a library of ours into it, and finding the source line of an address."""
