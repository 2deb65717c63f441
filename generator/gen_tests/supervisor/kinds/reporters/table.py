"""From a program to the class of its framework, of which no other is imported."""

from __future__ import annotations

from typing import TYPE_CHECKING

from gen_tests.protocol.job import Job
from gen_tests.supervisor.kinds.binary import Library, library_of

if TYPE_CHECKING:
    from gen_tests.supervisor.kinds.reporters.framework import Framework


def framework_of(job: Job) -> Framework | None:
    match library_of(job.words[0]):
        case Library.CATCH2_V2 | Library.CATCH2_V3 as library:
            from gen_tests.supervisor.kinds.reporters.catch2 import Catch2V2, Catch2V3

            return Catch2V2(job) if library is Library.CATCH2_V2 else Catch2V3(job)
        case Library.DOCTEST:
            from gen_tests.supervisor.kinds.reporters.doctest import Doctest

            return Doctest(job)
        case Library.BOOST_TEST:
            from gen_tests.supervisor.kinds.reporters.boost import BoostTest

            return BoostTest(job)
    return None
