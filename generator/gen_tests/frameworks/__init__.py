"""One adapter for each framework: the only code outside checks/ that names a framework's API or variables."""

from gen_tests.frameworks.adapter import Adapter, Seat

__all__ = ["Adapter", "Seat"]
