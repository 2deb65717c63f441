"""Bringing a build tree up to date with its sources, and doing no more than that takes."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from gen_tests.base.errors import Diagnostic, InputError, display_path
from gen_tests.base.files import write_atomically
from gen_tests.base.installation import data_folder
from gen_tests.base.locking import alone_in
from gen_tests.buildtree import manifest, paths
from gen_tests.drive import generated
from gen_tests.drive.project import LISTS_FOLDER, Project, cache_entry
from gen_tests.generate import tree
from gen_tests.schedule.listing import bracket, find_tool

# For each generator, the target that configures again if an input of CMake has changed, and builds nothing.
_CHECK_TARGETS = {"Ninja": "build.ninja", "Unix Makefiles": "cmake_check_build_system"}
_LIST_SUMMARY = r"-- (.*): (\d+ registered, \d+ [a-z ]+, \d+ disabled)"
_WITHOUT_CMAKE = r"The source directory\n\n +(.+)\n\n +does not contain a CMakeLists"
_ABOUT_A_LIST = r"(?m)^ +(\S.*\.csv(?::\d+)?: (?:error|warning): .*)"

Say = Callable[[str], object]


class _CMakeError(InputError):
    def __init__(self, build: Path, done: subprocess.CompletedProcess[str]) -> None:
        super().__init__(f"CMake could not configure {display_path(build)}:\n{_cause(done)}")
        self.folders_without_cmake = [Path(each) for each in re.findall(_WITHOUT_CMAKE, done.stderr)]
        self.mistakes_in_lists = [line for line in re.findall(_ABOUT_A_LIST, done.stderr) if ": error: " in line]


def bring_up_to_date(project: Project, lists: Sequence[Path], definitions: Sequence[str], say: Say) -> None:
    """`lists` are for a project that has only lists, and `definitions` are CMake's VAR=VALUE. Raises InputError."""
    if not project.build.exists():
        project.build.mkdir(parents=True, exist_ok=True)
        (project.build / ".gitignore").write_text("*\n")
    with alone_in(project.build):  # an IDE may collect tests while its user runs some
        if project.has_only_lists:
            source = Path(paths.own_project_folder(project.build))
            has_changed = _write_project(source, lists)
        else:
            source = project.source
            has_changed = generated.renew(project, say)
        home = cache_entry(project.build, "CMAKE_HOME_DIRECTORY")
        is_new = not home or Path(home).resolve() != source.resolve()
        if not (is_new or has_changed or definitions) and _is_current(project, say):
            return
        options = [*(_first_options(project) if is_new else ()), *(f"-D{each}" for each in definitions)]
        say(f"gen_tests: configuring {display_path(project.build)}")
        arguments = ["-S", str(source), "-B", str(project.build), *options]
        try:
            _cmake(project, arguments, say)
        except _CMakeError as error:
            _refuse_if_not_adopted(error.mistakes_in_lists, project.source)
            if not generated.begin(error.folders_without_cmake, say):
                raise
            _cmake(project, arguments, say)


def build_programs(project: Project, targets: Sequence[str], configuration: Sequence[str]) -> None:
    """Without targets, all that the project builds by default. `configuration` is ctest's flag for one, if any."""
    wanted = ["--config", configuration[-1]] if configuration else []
    wanted += ["--target", *targets] if targets else []
    command = [find_tool("cmake"), "--build", str(project.build), "--parallel", str(os.cpu_count() or 1), *wanted]
    if subprocess.run(command, stdin=subprocess.DEVNULL).returncode:
        raise InputError(Diagnostic(project.build, None, "the build failed, so no test was run"))


def _refuse_if_not_adopted(mistakes: Sequence[str], source: Path) -> None:
    """Such a list is often behind its CMake. Mending it row by row would be the wrong advice."""
    from gen_tests.adopt.tree import awaits_adoption

    folders = {(source / line.partition(".csv:")[0]).parent for line in mistakes}
    if folders and all(map(awaits_adoption, folders)):
        top = shlex.quote(os.path.relpath(os.path.commonpath(list(folders))))
        raise InputError(
            f"these lists have not been adopted; run `gen-tests adopt {top}`, and then this command again\n"
            f"  it makes them say what their CMake does. The first mistake of {len(mistakes)} is "
            + display_path(mistakes[0]).replace(": error: ", ": ", 1).partition("; ")[0]
        )


def _write_project(folder: Path, lists: Sequence[Path]) -> bool:
    """Returns whether it differs from the one that was there."""
    lines = [
        "# Written by `gen-tests run`, for lists that have no CMake project.",
        "cmake_minimum_required(VERSION 3.25)",
        "project(lists NONE)",
        f'set(GenTests_PYTHON {bracket(Path(sys.executable).as_posix())} CACHE FILEPATH "" FORCE)',
        f"include({bracket((data_folder('cmake') / 'GenTests.cmake').as_posix())})",
        "enable_testing()",
        *(f"gen_tests_add({bracket(path.as_posix())})" for path in lists),
    ]
    path, text = folder / tree.CMAKE_NAME, "\n".join(lines) + "\n"
    if tree.read_cmake(path) == text:
        return False
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically({path: os.fsencode(text)})
    return True


def _is_current(project: Project, say: Say) -> bool:
    """The build tool knows all of CMake's inputs, and has CMake configure again if one has changed."""
    target = _CHECK_TARGETS.get(cache_entry(project.build, "CMAKE_GENERATOR"))
    if not target or not (project.build / "CTestTestfile.cmake").exists():
        return False
    try:
        if cache_entry(project.build, "GenTests_PYTHON"):  # so the project has loaded our macros
            manifest.read_all(project.build)
        _cmake(project, ["--build", str(project.build), "--target", target], say)
    except InputError:
        return False  # configuring will mend it, or say what is wrong
    return True


def _first_options(project: Project) -> list[str]:
    options = ["--fresh"] if cache_entry(project.build, LISTS_FOLDER) else []
    if not project.has_only_lists:
        # So that the project finds this gen_tests, also where its environment has not been activated.
        package = Path(sys.prefix, "share", "cmake", "GenTests")
        return [*options, "--no-warn-unused-cli", *([f"-DGenTests_DIR={package}"] if package.is_dir() else [])]
    options.append(f"-D{LISTS_FOLDER}:INTERNAL={project.source.as_posix()}")
    if ninja := shutil.which("ninja") or shutil.which("ninja", path=os.path.dirname(sys.executable)):
        return [*options, "-G", "Ninja", f"-DCMAKE_MAKE_PROGRAM={ninja}"]
    if os.name == "posix" and not shutil.which("make"):
        # There is nothing to build, but CMake insists on a build tool.
        return [*options, "-G", "Unix Makefiles", "-DCMAKE_MAKE_PROGRAM=false"]
    return options


def _cmake(project: Project, arguments: list[str], say: Say) -> None:
    """Passes on CMake's warnings, and what became of each list's rows. The rest is shown only if it fails."""
    done = subprocess.run(
        [find_tool("cmake"), *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )
    if done.returncode:
        raise _CMakeError(project.build, done)
    home = cache_entry(project.build, "CMAKE_HOME_DIRECTORY")
    for name, counts in re.findall(_LIST_SUMMARY, done.stdout):
        say(f"{display_path(os.path.normpath(os.path.join(home, name)))}: {counts}")
    if done.stderr.strip():
        say(done.stderr.rstrip())


def _cause(done: subprocess.CompletedProcess[str]) -> str:
    """Our own messages about a list say it all, without CMake's call stack around them."""
    about_lists = re.findall(_ABOUT_A_LIST, done.stderr)
    if about_lists and done.stderr.count("CMake Error") <= sum(": error: " in line for line in about_lists):
        return "\n".join(map(display_path, about_lists))
    return (done.stderr or done.stdout).rstrip()
