"""Why a test is, or is not, part of a build."""

from gen_tests.explain.answer import explain

__all__ = ["explain"]
