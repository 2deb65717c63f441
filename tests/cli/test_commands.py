import json
import shutil
import sys

import pytest

from support import ROOT, run, write


def test_list(project):
    project.write("name,timeout,ranks,envs\ntest_a,120,2,A=1\ntest_gone,,,\n", test_a="")
    warning, title, *table = project.gen_tests("list").splitlines()
    assert "testslist.csv:3: warning: test file test_gone.py" in warning
    assert [title, *table] == [
        "suite/testslist.csv: 2 tests",
        "NAME       TIMEOUT  RANKS",
        "test_a     120      2",
        "test_gone",
    ]
    first, _ = json.loads(project.gen_tests("list", "suite/testslist.csv", "--json").partition("\n")[2])
    assert first.items() >= {"name": "test_a", "timeout": 120, "ranks": 2, "envs": {"A": "1"}}.items()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "To begin, write one"),
        (("lst",), "did you mean list?"),
        (("-f", "gone/testslist.csv"), "no such file"),
        (("-d", "gone"), "no such folder"),
        (("list", "gone.csv"), "cannot read the list"),
        (("launch", "gone.py"), "no such script"),
        (("launch", "-n", "0", "x.py"), "1 or more"),
        (("why", "test_a", "--build", "gone"), "not a configured build tree"),
        (("report", "gone"), "not a build tree"),
        (("adopt", "gone"), "no such folder"),
        (("adopt", "suite"), "no list, CMake or test_*.py here"),
        (("adopt", "suite", "--config", "a b"), "not a set of variables"),
    ],
)
def test_bad_input(project, arguments, message):
    assert message in project.gen_tests(*arguments, status=2)


def test_the_pre_commit_hook(project, tmp_path):
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid")
    hooks = tmp_path / "hooks"
    for name in ("generator", "templates", "cmake"):
        shutil.copytree(ROOT / name, hooks / name, ignore=shutil.ignore_patterns("__pycache__"))
    write(
        hooks, {name: (ROOT / name).read_bytes() for name in ("pyproject.toml", "README.md", ".pre-commit-hooks.yaml")}
    )
    for words in (("init", "-q"), ("add", "."), ("commit", "-qm", "hooks")):
        run(*git, *words, cwd=hooks)
    revision = run("git", "rev-parse", "HEAD", cwd=hooks).strip()
    config = {"repos": [{"repo": str(hooks), "rev": revision, "hooks": [{"id": "gen-tests"}]}]}
    write(project.source, {".pre-commit-config.yaml": json.dumps(config)})
    project.write("name\ntest_a\n", test_a="").gen_tests()
    run("git", "init", "-q", cwd=project.source)

    def hook(status):
        run("git", "add", ".", cwd=project.source)
        return run(
            sys.executable,
            "-m",
            "pre_commit",
            "run",
            cwd=project.source,
            env={"PRE_COMMIT_HOME": tmp_path / "home"},
            status=status,
        )

    assert "Passed" in hook(0)
    project.write("name,timeout\ntest_a,5\n")
    assert "test_a: timeout" in hook(1)
    project.write("name,timeout\ntest_a,2m\n")
    assert "write 120" in hook(1)
