"""A shared-memory all-reduce, and a check for any class with its interface."""

from gen_tests.checks.allreduce.check import check_custom_allreduce
from gen_tests.checks.allreduce.custom import CustomAllreduce

__all__ = ["CustomAllreduce", "check_custom_allreduce"]
