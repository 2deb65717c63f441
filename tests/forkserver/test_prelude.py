"""Which preludes are harmless. Reading one runs none of it."""

import os
import sys

import pytest

from gen_tests.forkserver import prelude
from gen_tests.forkserver.cold import ColdStart
from gen_tests.protocol import variables
from gen_tests.protocol.job import Job, JobKind
from support import write

HARMLESS = {
    "imports": "'Doc.'\nfrom __future__ import annotations\nimport os.path, json as j\nfrom numpy import testing",
    "constants": "import logging, numpy as np\nSIZES = (1, 2 * 3)\nKIND: type = np.dtype(np.float32)\n"
    "LEVELS = {'a': logging.INFO}",
    "more constants": "import datetime, os\nA, B = 1, datetime.timedelta(seconds=3)\nC = 1 if os.name == 'nt' else A",
    "a module's mark": "import pytest\npytestmark = [pytest.mark.slow, pytest.mark.timeout(3)]",
    "a logger": "import logging\nLOG = logging.getLogger(__name__)",
    "functions": "import functools\n@functools.lru_cache(maxsize=2)\ndef f(a: int = 1, *, b=None) -> str: print(a)",
    "classes": "import dataclasses, unittest\n@dataclasses.dataclass\nclass A:\n    n: int = 1\n"
    "@unittest.skip('no')\nclass T(unittest.TestCase):\n    @property\n    def p(self): pass\n"
    "    @p.setter\n    def p(self, v): pass",
    "marks": "import pytest\n@pytest.mark.parametrize('n', range(3))\ndef test_it(n): pass",
    "a relative folder": "import sys\nsys.path.append('more')\nimport far",
    "a folder by os.path": "import os, sys\nHERE = os.path.dirname(os.path.abspath(__file__))\n"
    "if HERE + '/more' not in sys.path:\n    sys.path.insert(0, f'{HERE}/more')\nfrom far import FAR",
    "a folder by pathlib": "import sys\nfrom pathlib import Path\n"
    "sys.path = [str(Path(__file__).resolve().parents[0] / 'more')] + sys.path\nimport far",
    "a package": "from tools import first\nimport tools.second",
    "a namespace package": "from more import far",
    "for a type checker": "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    import anything",
    "what comes after a helper's import of it": "import has_paddle\nprint()",
    "an optional import of it": "try:\n    import paddle\nexcept ImportError:\n    print()",
    "importorskip": "import pytest\npaddle = pytest.importorskip('paddle')\nprint()",
    "our own helpers": "from gen_tests.testing import launch\nfrom gen_tests.checks import ModelPair",
}
# Each with the line that is named.
DOUBTFUL = {
    "a call": ("import os\nos.mkdir('made')", "test_a.py:2"),
    "a path's method": ("from pathlib import Path\nMADE = Path('made').mkdir()", "test_a.py:2"),
    "a variable is set": ("import os\nos.environ['A'] = '1'", "test_a.py:2"),
    "a variable is read": ("import os\nA = os.environ.get('A')", "test_a.py:2"),
    "a look at the modules": ("from sys import modules as all_of_them\nA = 'paddle' in all_of_them", "test_a.py:2"),
    "one of two values": ("import os\nA, B = 1, os.mkdir('made')", "test_a.py:2"),
    "one of two targets": ("import os\nA, os.environ['A'] = 1, '1'", "test_a.py:2"),
    "a hook is kept": ("import sys\nHOOK = sys.excepthook", "test_a.py:2"),
    "an attribute is set": ("import tempfile\ntempfile.tempdir = '/'", "test_a.py:2"),
    "another list grows": ("import sys\nsys.meta_path.append(None)", "test_a.py:2"),
    "the path is cut": ("import sys\nsys.path = sys.path[:1]", "test_a.py:2"),
    "a default": ("import os\ndef f(a=os.mkdir('made')): pass", "test_a.py:2"),
    "an annotation": ("import os\ndef f(a: os.mkdir('made')): pass", "test_a.py:2"),
    "a decorator": ("def d(f): print()\n@d\ndef f(): pass", "test_a.py:3"),
    "a decorator of a library's": ("import atexit\n@atexit.register\ndef f(): pass", "test_a.py:3"),
    "a name that is bound again": ("def str(a): print()\nA = str(1)", "test_a.py:2"),
    "a class's body": ("class A:\n    print()", "test_a.py:2"),
    "a metaclass": ("class M(type): pass\nclass A(metaclass=M): pass", "test_a.py:2"),
    "a hook for subclasses": ("class A:\n    def __init_subclass__(cls): print()", "test_a.py:2"),
    "an enum's members": (
        "import enum\nclass A(enum.Enum):\n    B = 1\n    def __init__(self, v): print()",
        "test_a.py:2",
    ),
    "a handler": ("try:\n    import winreg\nexcept ImportError:\n    print()", "test_a.py:1"),
    "a helper's statement": ("import noisy", "noisy.py:1"),
    "a helper with a library's name": ("import sched", "sched.py:1"),
    "a package's start": ("import loud.part", "__init__.py:1"),
    "its own build": ("import sys\nsys.path.insert(0, 'own')", "brings its own paddle"),
    "another framework": ("import torch", "imports torch, and the row's framework is paddle"),
}
FILES = {
    "more/far.py": "FAR = 1",
    "tools/__init__.py": "from . import first",
    "tools/first.py": "from .second import *",
    "tools/second.py": "import tools\nSECOND = 2",
    "has_paddle.py": "import paddle.nn\nprint()",
    "noisy.py": "print()",
    "sched.py": "print()",
    "loud/__init__.py": "print()",
    "loud/part.py": "",
    "own/paddle/__init__.py": "",
}


@pytest.fixture
def read(tmp_path, monkeypatch):
    def read(text, files=(), kind=JobKind.MODULES, **env):
        write(tmp_path, FILES | {"test_a.py": text} | dict(files))
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "path_importer_cache", {})
        words = ["test_a" if kind is JobKind.MODULES else str(tmp_path / "test_a.py")]
        return prelude.read(Job(name="test_a", kind=kind, words=words), {variables.PROJECT: str(tmp_path), **env})

    yield read
    assert not os.path.exists(tmp_path / "made")


@pytest.mark.parametrize("kind", [JobKind.MODULES, JobKind.SCRIPT])
@pytest.mark.parametrize("name", HARMLESS)
def test_harmless(read, name, kind):
    assert read(f"{HARMLESS[name]}\nimport paddle\nprint()", kind=kind).packages == {}


@pytest.mark.parametrize("name", DOUBTFUL)
def test_doubtful(read, name):
    text, why = DOUBTFUL[name]
    with pytest.raises(ColdStart, match=why):
        read(f"{text}\nimport paddle")


def test_a_module_without_the_import(read):
    with pytest.raises(ColdStart, match="does not import paddle at its top level"):
        read("def test_it():\n    import paddle")


def test_what_is_left_for_the_parent_to_confirm(read, tmp_path):
    found = read("import sys\nsys.path.append('more')\nfrom jinja2 import Template\nimport paddle")
    assert found.packages == {"jinja2": "test_a.py:3", "jinja2.Template": "test_a.py:3"}
    assert (set(found.first_folders), found.last_folders) == ({str(tmp_path)}, [str(tmp_path / "more")])


def test_a_sitecustomize_is_part_of_it(read, tmp_path):
    with pytest.raises(ColdStart, match=r"sitecustomize\.py:1"):
        read("import paddle", {"site/sitecustomize.py": "print()"}, PYTHONPATH=str(tmp_path / "site"))


DECLARES = "def pytest_configure(config):\n    config.addinivalue_line('markers', 'slow')"
FIXTURE = "import os, pytest\n@pytest.fixture(autouse=True)\ndef a(): os.environ['A'] = '1'"


@pytest.mark.parametrize(
    "files",
    [
        {"pytest.ini": ""},
        {
            "pytest.ini": "[pytest]\naddopts = -ra -m 'not slow' -p no:randomly -n 2\n"
            "filterwarnings =\n  ignore::UserWarning"
        },
        {"pyproject.toml": "[tool.pytest.ini_options]\naddopts = '--import-mode=importlib'\nmarkers = ['slow: long']"},
        {"conftest.py": f"{FIXTURE}\n{DECLARES}\ndef pytest_runtest_setup(item): print()"},
        {"conftest.py": "import paddle\nprint()"},
    ],
)
def test_a_harmless_pytest_set_up(read, files):
    assert read("import paddle", files).uses_pytest


@pytest.mark.parametrize(
    ("files", "why"),
    [
        ({"conftest.py": "import os\nos.environ['A'] = '1'"}, "conftest.py:2"),
        ({"conftest.py": "import os\ndef pytest_configure(config):\n    os.environ['A'] = '1'"}, "conftest.py:2"),
        ({"conftest.py": "pytest_plugins = ['noisy']"}, "conftest.py:1"),
        ({"conftest.py": "def early(): print()\npytest_configure = early"}, "conftest.py:2"),
        ({"conftest.py": "from os import fork as pytest_configure"}, "conftest.py:1"),
        ({"pytest.ini": "[pytest]\nenv = A=1"}, "pytest.ini sets env"),
        ({"tox.ini": "[pytest]\naddopts = -p noisy"}, "is given -p noisy"),
        ({"setup.cfg": "[tool:pytest]\naddopts = --cov=a"}, "is given --cov=a"),
        ({"pytest.ini": "[pytest]\naddopts = -Werror"}, "warnings into errors"),
        ({"pyproject.toml": "[tool.pytest]\nfilterwarnings = ['error::UserWarning']"}, "warnings into errors"),
        ({"pytest.ini": "[pytest]\npythonpath = own"}, "brings its own paddle"),
    ],
)
def test_a_doubtful_pytest_set_up(read, files, why):
    with pytest.raises(ColdStart, match=why):
        read("import paddle", files)
