"""Bytes to rows, and every message about a list."""

from gen_tests.testlist.reader import read_list

__all__ = ["read_list"]
