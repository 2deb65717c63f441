"""Generated programs on three real ranks of PyTorch."""

import json
import re
from random import Random

import pytest

from call_backends import TORCH
from model_programs import correct_program, mutate

CORRECT, MUTATED = 40, 6


def mutated(seed):
    random = Random(seed)
    programs = correct_program(random, 3)
    mutate(random, programs)
    return programs


def calls_in(programs):
    """Each rank of a call has a step for it."""
    steps = [step for program in programs for steps in program for step in steps]
    return round(sum(1 / (2 if step.signature.operation in ("send", "recv") else len(step.members)) for step in steps))


PROGRAMS = {"test_correct": [correct_program(Random(seed), 3) for seed in range(CORRECT)]}
PROGRAMS |= {f"test_mutated_{seed}": [mutated(seed)] for seed in range(MUTATED)}


@pytest.fixture(scope="module", params=TORCH, ids=str)
def project(request, tmp_path_factory):
    modules = {name: f"import replay\ndef test_it(): replay.replay('{name}.json')\n" for name in PROGRAMS}
    project = request.param.project(tmp_path_factory, "generated", dict.fromkeys(PROGRAMS, 3), **modules)
    project.write(files={f"{name}.json": json.dumps(programs) for name, programs in PROGRAMS.items()})
    project.outcomes = project.ctest("-j2")
    return project


def test_correct_programs_pass_with_every_call_judged(project):
    status, output = project.outcomes["test_correct"]
    assert status == "Passed" and "not judged" not in output, output
    (path,) = project.build.glob("GenTests/tests/test_correct/*/result.json")
    programs = PROGRAMS["test_correct"]
    groups = {(step.group, step.members) for program in programs for steps in program for step in steps}
    assert json.loads(path.read_text())["judged_calls"] == calls_in(programs) + len(groups)


@pytest.mark.parametrize("seed", range(MUTATED))
def test_a_program_with_one_mutation_is_flagged(project, seed):
    status, output = project.outcomes[f"test_mutated_{seed}"]
    assert re.match(r"gen_tests: (the ranks disagree|deadlock|ranks? [\d, ]+ waits? for|nobody receives)", output), (
        output
    )
    assert status == "Failed"
