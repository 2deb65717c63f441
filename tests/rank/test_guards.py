"""Which cases checked nothing. A sample marks the guard that must be named with `# guard`."""

import cProfile
import random
import runpy
import signal
import sys
import textwrap
from pathlib import Path

import coverage
import pytest

from gen_tests.rank.guards.watcher import Watcher

PRELUDE = """
import functools, json, logging, math, os, sys, unittest, weakref
from http import HTTPStatus
from unittest import mock
import numpy as np
import product, shared_checks
from product import WORLD_SIZE, is_compiled_with_cuda as is_for_cards
paddle = mock.Mock()
LOG = logging.getLogger(__name__)
HAS_CARDS, ERRORS, TOTAL = False, [], sum([1, 2])
IS_CALLED = False
CARDS = product.device_count()
try:
    import not_installed as optional
except ImportError:
    optional = None
def cuda(): return product.is_compiled_with_cuda()
def count(): return product.device_count()
def train():
    steps = 500 if cuda() else 50
    return sum(json.loads("1") for _ in range(steps))
@functools.cache
def has_cards(): return cuda()
DEVICE = product.device("cuda" if cuda() else "cpu")
def checked():
    assert 1 == 1
def on_cards(*arguments):
    assert count() == 2
def needs_cuda(function):
    @functools.wraps(function)
    def wrapper(self):
        if cuda():  # decorator
            function(self)
    return wrapper
class T(unittest.TestCase):
    def setUp(self):
        self.cards = count()
        self.loss = train()
        self.places = []
        if cuda():
            self.places.append('gpu:0')
    def places_for(self, bits):
        if self.loss > 0 and bits == 16:
            if cuda():
                return [paddle.CUDAPlace(0)]
            return []
        return [paddle.CPUPlace()]
    @classmethod
    def setUpClass(cls):
        cls.has_cards = cuda()
    @property
    def is_on_cards(self):
        return count() > 0
    def explain(self, value):
        self.fail(value)
    def verify(self, status):
        if status != HTTPStatus.OK:
            self.explain(status)
"""
BESIDE = {
    "product.py": "def close(handle=None):\n    if handle is None:\n        return\n    handle.close()\n"
    "def device_count(): return 0\ndef is_compiled_with_cuda(): return False\n"
    "WORLD_SIZE, HAS_NCCL, HAS_FAILED = 1, False, False\n"
    "def give_up():\n    global HAS_FAILED\n    HAS_FAILED = True\n"
    "class device:\n    def __init__(self, kind): self.type = kind\n    def is_available(self): return False\n"
    "def pool(): return device(str(len('abc')))\n"
    "def synchronize():\n    if not device_count():\n        return\n    close()\n",
    "shared_checks.py": "import product\ndef compare(cards=2):\n    if product.device_count() < cards:\n"
    "        return\n    assert cards == 8\n",
}
IDLE = {
    "answer from setUpClass": "if not self.has_cards:  # guard\n    return\non_cards()",
    "answer from a property": "if not self.is_on_cards:  # guard\n    return\non_cards()",
    "cached answer": "if not has_cards():  # guard\n    return\non_cards()",
    "renamed query": "if not is_for_cards():  # guard\n    return\non_cards()",
    "chosen device": "if DEVICE.type != 'cuda':  # guard\n    return\non_cards()",
    "at most four": "cards = min(count(), 4)\ncards = cards // 2\nif cards < 2:  # guard\n    return\non_cards()",
    "device file": "if os.path.exists('/dev/no-such-card'):  # guard\n    on_cards()",
    "for each device": "for card in range(count()):  # guard\n    on_cards(card)",
    "assertion that opens with 0": "if not cuda():  # guard\n    return\nassert 0 == count()",
    "logs with a call": "if count() < 2:  # guard\n    LOG.warning(f'has {count()}')\n    return\non_cards()",
    "set-up first": "data = np.arange(6.0).reshape(2, 3)\nif cuda():  # guard\n    assert data.sum() == 15",
    "set-up in it": "if not cuda():  # guard\n    why = json.dumps({})\n    print(why)\n    return\non_cards()",
    "set-up between": "if cuda():\n    on_cards()\ndata = json.dumps({})\nif count():  # guard\n    on_cards(data)",
    "variable": "if os.environ.get('CARDS', '').lower() == 'yes':  # guard\n    on_cards()",
    "variable is there": "if 'CARDS' not in os.environ:  # guard\n    return\non_cards()",
    "own flag": "if HAS_CARDS:  # guard\n    on_cards()",
    "another module's flag": "if product.HAS_NCCL:  # guard\n    on_cards()",
    "imported constant": "if WORLD_SIZE < 2:  # guard\n    return\non_cards()",
    "answer at the top": "if CARDS < 2:  # guard\n    return\non_cards()",
    "answer from setUp": "if self.cards < 2:  # guard\n    return\non_cards()",
    "optional module": "if optional is None:  # guard\n    return\non_cards()",
    "import in the case": "try:\n    import not_installed as extra\nexcept ImportError:\n    extra = None\n"
    "if extra is None:  # guard\n    return\non_cards()",
    "smoke test on a GPU": "if cuda():  # guard\n    loss = train()",
    "in a with": "with self.subTest():\n    if cuda():  # guard\n        on_cards()",
    "helper, after set-up": "def run(data):\n    if cuda():  # guard\n        on_cards(data)\n"
    "data = np.ones(2)\nrun(data)",
    "whole body": "if cuda():  # guard\n    self.assertEqual(1, 2)",
    "bare assert": "if cuda():  # guard\n    assert 1 == 2",
    "one line": "if not cuda(): return  # guard\non_cards()",
    "early return": "'''Doc.'''\nimport decimal\nif not cuda():  # guard\n    return\non_cards()",
    "long condition": "if (  # guard\n    cuda()\n    and count() > 1\n):\n    on_cards()",
    "no call in the condition": "if sys.platform == 'plan9':  # guard\n    on_cards()",
    "says so": "if not cuda():  # guard\n    print('no GPU')\n    logging.info('none')\n    return\non_cards()",
    "else says so": "if cuda():  # guard\n    on_cards()\nelse:\n    print('no GPU')",
    "stored answer": "cards = count()\nif cards < 2:  # guard\n    return\non_cards(cards)",
    "settings first": "self.mode = 'nccl'\nsizes = [1, 2]\nif cuda():  # guard\n    on_cards(sizes)",
    "modes first": "import random\nrandom.seed(1)\npaddle.enable_static()\nif cuda():  # guard\n    on_cards()",
    "two guards": "if cuda():\n    on_cards()\nif count():  # guard\n    on_cards()",
    "nested": "kind = 'gpu'\nif kind == 'gpu':\n    if not cuda():  # guard\n        return\n"
    "elif not count():\n    return\non_cards()",
    "in a loop": "for size in (1, 2):\n    if cuda():  # guard\n        on_cards(size)",
    "continue": "for size in range(2):\n    if not cuda():  # guard\n        continue\n    on_cards(size)",
    "missing module": "try:  # guard\n    import not_installed\nexcept ImportError:\n    return\non_cards()",
    "set-up in an argument": "def run(value):\n    if cuda():  # guard\n        on_cards()\nrun(json.dumps({}))",
    "in a while": "while True:\n    if not cuda():  # guard\n        return\n    on_cards()",
    "in a try": "try:\n    if cuda():  # guard\n        on_cards()\nfinally:\n    paddle.destroy_process_group()",
    "work on its line": "if cuda(): on_cards()  # guard",
    "silent work, then a message": "if cuda():  # guard\n    with self.subTest():\n        assert 1 == 2\n"
    "else:\n    print('no GPU')",
    "early return in a with": "with self.subTest():\n    if not cuda():  # guard\n        return\n    on_cards()",
    "break": "for size in (1, 2):\n    if not cuda():  # guard\n        break\n    on_cards()",
    "no place was added": "places = []\nif cuda():\n    places.append(paddle.CUDAPlace(0))\n"
    "for place in places:  # guard\n    on_cards(place)",
    "no place from setUp": "for place in self.places:  # guard\n    on_cards(place)",
    "no place from a helper": "places = self.places_for(16)\nfor place in places:  # guard\n    on_cards(place)",
    "a flag under a query": "is_fit = False\nif cuda():\n    is_fit = True\nif is_fit:  # guard\n    on_cards()",
    "the rest is not asked": "if not cuda() or train() < 0:  # guard\n    return\non_cards()",
    "a module's flag after its use": "pool = product.pool()\nif product.HAS_NCCL:  # guard\n    on_cards(pool)",
    "an import with an else": "try:  # guard\n    import not_installed\nexcept ImportError:\n"
    "    LOG.exception('missing')\nelse:\n    on_cards()",
    "an import and its use": "try:  # guard\n    import not_installed\n    on_cards()\nexcept ImportError:\n    pass",
    "an import by name": "import importlib\ntry:  # guard\n    extra = importlib.import_module('not_installed')\n"
    "except ImportError:\n    return\non_cards()",
    "an expected error on a GPU": "if not cuda():  # guard\n    return\ntry:\n    on_cards()\nexcept ValueError:\n"
    "    return\nself.fail()",
    "a choice of values first": "if train():\n    bits = 16\nelse:\n    self.setUp()\n"
    "if cuda():  # guard\n    on_cards(bits)",
    "more set-up": "sizes, n = [], 0\nsizes.append(1)\nn += 1\nif cuda():  # guard\n    on_cards(sizes)",
    "helper, twice": "def run(path):\n    if cuda():  # guard\n        on_cards(path)\n"
    "run(os.path.abspath('a.py'))\nrun(\n    'b.py',\n)",
}
BUSY = {
    "a name defined by itself": "n = 1\n" + "n = n + n * n - n\n" * 9 + "if n > 100:\n    self.fail()",
    "a query of its own object": "pool = product.pool()\nif pool.is_available():\n    self.explain(pool)",
    "the state of the product": "pool = product.close()\nif product.HAS_FAILED:\n    self.explain(pool)",
    "a smoke test that waits": "loss = train()\nif cuda():\n    product.synchronize()",
    "for each result": "for error in json.loads('[]'):\n    self.explain(error)",
    "for each device, and there is one": "for card in range(count() + 1):\n    assert card == 0",
    "empty": "pass",
    "a status": "status = os.system('true')\nif status != 0:\n    print('failed')\n    self.assertEqual(status, 0)",
    "a total": "total = sum([1, 2])\nif total != 3:\n    self.explain(total)",
    "a total beside a constant": "total = sum([1, 2])\nif total > math.pi:\n    self.explain(total)",
    "a total from the top": "if TOTAL != 3:\n    self.explain(TOTAL)",
    "a result from setUp": "if self.loss < 0:\n    self.explain(self.loss)",
    "a list that was filled": "if ERRORS:\n    self.explain(ERRORS)",
    "a result in a helper": "status = int('200')\nself.verify(status)",
    "a result beside a query": "loss = train()\nif loss < 0 and cuda():\n    self.explain(loss)",
    "a call in the condition": "if json.loads('0'):\n    self.explain(0)",
    "a check before the guard": "loss = train()\nif loss < 0:\n    self.explain(loss)\nif cuda():\n    on_cards()",
    "set-up that asserts": "nothing = checked()\nif cuda():\n    on_cards()",
    "a smoke test after it": "if cuda():\n    on_cards()\nloss = train()",
    "a smoke test on either": "if cuda():\n    loss = train()\nelse:\n    loss = train()",
    "an expected error": "with self.assertRaises(ValueError):\n    n = int('x')\nif cuda():\n    on_cards()",
    "the product asks": "product.synchronize()",
    "smoke": "json.dumps({})",
    "more on a GPU": "json.dumps({})\nif cuda():\n    on_cards()",
    "silent assert first": "assert 1 == 1\nif cuda():\n    on_cards()",
    "silent assert in a branch": "if not cuda():\n    assert 1 == 1\nif cuda():\n    on_cards()",
    "silent assert in else": "if cuda():\n    on_cards()\nelse:\n    assert 1 == 1",
    "guard is passed": "if not cuda():\n    assert 1 == 1",
    "guard is passed, on one line": "if not cuda(): assert 1 == 1",
    "call on the guard's line": "if not cuda(): json.dumps({})",
    "native call on the guard's line": "if not cuda(): len([])",
    "work afterwards": "if cuda():\n    on_cards()\nassert 1 == 1",
    "a type is called": "frozenset([1])\nif cuda():\n    on_cards()",
    "check by fail": "if count() != 0:\n    self.fail('wrong')",
    "check by raise": "if count() != 0:\n    print(count())\n    raise ValueError",
    "check by return": "if count() == 0:\n    return\nself.fail('wrong')",
    "check in a loop": "for size in (1, 2):\n    if size < 0:\n        assert False",
    "check in the condition": "if self.assertEqual(1, 1):\n    on_cards()",
    "check of the thing examined": "odd = hasattr(T, 'extra')\nif odd:\n    assert T.extra is None",
    "only a skip is avoided": "if cuda():\n    self.skipTest('CPU only')",
    "the product returns early": "product.close()",
    "long work is stored": "loss = train()\nif loss < 0:\n    on_cards()",
    "an object is made": "decoder = json.JSONDecoder()\nif not decoder.strict:\n    on_cards()",
    "helper, then work": "shared_checks.compare()\njson.dumps({})",
    "the first round works": "for kind in ('cpu', 'gpu'):\n    if kind == 'gpu' and not cuda():\n        return\n"
    "    assert kind",
    "set-up that raises": "def made():\n    if train() < 0:\n        raise ValueError\n"
    "nothing = made()\nif cuda():\n    on_cards()",
    "a smoke test in a print": "if cuda():\n    on_cards()\nprint(train())",
    "a smoke test in a helper": "def run(kind):\n    loss = train()\nrun('cpu')\nif cuda():\n    run('gpu')",
    "work in the second round": "def run(is_gpu):\n    if is_gpu and not cuda():\n        return\n    train()\n"
    "for is_gpu in (True, False):\n    run(is_gpu)",
    "a helper computes in its first round": "def run(is_gpu):\n    if is_gpu and not cuda():\n        return\n"
    "    loss = train()\nrun(False)\nrun(True)",
    "a flag that the case sets": "def call():\n    global IS_CALLED\n    IS_CALLED = True\n"
    "nothing = call()\nif not IS_CALLED:\n    self.explain(0)",
    "a flag under a result": "is_bad = False\nif train() < 0:\n    is_bad = True\nif is_bad:\n    self.explain(0)\n"
    "if cuda():\n    on_cards()",
    "a result after a query": "loss = train()\nif not cuda() and loss < 0:\n    self.explain(loss)",
    "a result for each device": "if any(train() < 0 for card in range(count() + 1)):\n    self.explain(0)",
    "an import that must work": "try:\n    import decimal\nexcept ImportError as error:\n    self.explain(error)",
    "an import that must fail": "try:\n    import not_installed\n    assert False\nexcept ImportError:\n    pass",
    "a helper gives an argument": "def made():\n    if cuda():\n        assert False is None\nrepr(made())",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("watched")
    for name, text in BESIDE.items():
        (folder / name).write_text(text)
    sys.path.insert(0, str(folder))
    yield folder
    sys.path.remove(str(folder))
    for name in BESIDE:
        sys.modules.pop(name.removesuffix(".py"), None)


@pytest.fixture
def guard_of(folder, request):
    def watch(body, decorator=""):
        path = folder / f"sample{abs(hash(request.node.name))}.py"
        path.write_text(f"{PRELUDE}    {decorator}\n    def test(self, *mocks):\n{textwrap.indent(body, ' ' * 8)}\n")
        exec(compile(path.read_text(), str(path), "exec"), names := {"__name__": "sample"})
        case = names["T"]("test")
        case.setUpClass()
        case.setUp()
        case.tracer, case.ask_for_tracer = sys.gettrace(), sys.gettrace
        method = case.test
        watcher = Watcher(method)
        with watcher:
            method()
        if watcher.guard:
            name, line = watcher.guard.split(":")
            return (folder / name).read_text().splitlines()[int(line) - 1].strip()

    return watch


@pytest.mark.parametrize("name", IDLE)
def test_checked_nothing(guard_of, name):
    if sys.version_info < (3, 11) and name in ("work on its line", "the rest is not asked", "no place from a helper"):
        pytest.skip("before 3.11, Python does not say which part of a line runs")
    assert guard_of(IDLE[name]).endswith("# guard")


@pytest.mark.parametrize("name", BUSY)
def test_did_something(guard_of, name):
    assert guard_of(BUSY[name]) is None


def test_a_helper_in_another_module(guard_of):
    assert guard_of("shared_checks.compare()") == "if product.device_count() < cards:"


def test_a_guard_in_a_decorator(guard_of):
    assert guard_of("on_cards()", "@needs_cuda").endswith("# decorator")


def test_under_a_mock_of_open(guard_of):
    assert guard_of(IDLE["whole body"], "@mock.patch('builtins.open')").endswith("# guard")


def test_a_lazy_object_is_not_woken(guard_of, monkeypatch):
    asked = []

    class Lazy:
        __call__ = print

        def __getattribute__(self, name):
            asked.append(name)
            return False

    def wrapper(): ...

    wrapper.__wrapped__ = Lazy()
    monkeypatch.setattr(sys, "lazy", Lazy(), raising=False)
    monkeypatch.setattr(sys, "wrapper", wrapper, raising=False)
    guard_of("if cuda() and (sys.lazy or sys.lazy.size or sys.wrapper()):\n    on_cards()")
    assert not asked


def test_the_watching_stops_at_the_first_work(guard_of):
    asked = "if cuda():\n    on_cards()\n"
    assert guard_of(f"{asked}json.dumps({{}})\nheard = self.ask_for_tracer()\nassert heard is self.tracer") is None


def test_a_case_that_asks_for_the_tracer_does_not_find_ours(guard_of):
    assert guard_of("heard = sys.gettrace()\nif cuda():\n    on_cards()\nassert heard is self.tracer") is None


def test_a_debugger_that_the_case_starts_gets_no_instructions(guard_of, capsys):
    body = "import io, pdb\nif cuda():\n    on_cards()\n"
    body += "debugger = pdb.Pdb(stdin=io.StringIO('next\\ncontinue\\n'), nosigint=True, readrc=False)\n"
    body += "debugger.use_rawinput = False\ndebugger.set_trace()\nfirst = 1\nsecond = 2"
    before = sys.gettrace()
    try:
        guard_of(body)
    finally:
        sys.settrace(before)
    shown = capsys.readouterr().out
    assert "-> first = 1" in shown and "opcode" not in shown


def test_what_a_signal_handler_raises_in_the_watcher_reaches_the_case(guard_of, monkeypatch):
    def on_signal(number, frame):
        raise TimeoutError

    monkeypatch.setattr("gen_tests.rank.guards.watcher._position", lambda frame: signal.raise_signal(signal.SIGUSR1))
    before = signal.signal(signal.SIGUSR1, on_signal)
    try:
        with pytest.raises(TimeoutError):
            guard_of(IDLE["whole body"])
    finally:
        signal.signal(signal.SIGUSR1, before)


def test_a_mock_of_import_hears_only_the_case(guard_of):
    body = "heard = []\nwith mock.patch('builtins.__import__', lambda name, *rest: heard.append(name)):\n"
    body += "    size = count()\n    if cuda():\n        on_cards()\n    import wanted\nassert heard == ['wanted']"
    assert guard_of(body) is None


def test_a_case_without_a_guard_keeps_no_object_alive(guard_of):
    body = "thing = set()\nreference = weakref.ref(thing)\nwith self.subTest():\n    json.dumps({})\n"
    assert guard_of(f"{body}del thing\nassert reference() is None") is None


def test_the_decorator_of_a_library_that_gives_the_base_class(folder):
    (folder / "library.py").write_text(
        "import functools, unittest\nclass Base(unittest.TestCase): pass\ndef given(values):\n"
        "    def decorate(method):\n        @functools.wraps(method)\n        def bound(self):\n"
        "            if sum(values) > 1:\n                return method(self, *values)\n"
        "            return method(self, values)\n        return bound\n    return decorate\n"
    )
    (path := folder / "with_library.py").write_text(
        "import os, library\nclass T(library.Base):\n    @library.given([1])\n    def test(self, values):\n"
        "        if 'CARDS' in os.environ:\n            assert not values\n"
    )
    method = runpy.run_path(str(path))["T"]("test").test
    del sys.modules["library"]
    watcher = Watcher(method)
    with watcher:
        method()
    assert watcher.guard == "with_library.py:5"


def test_no_object_is_kept_alive(guard_of):
    helper = "def is_freed(thing):\n    reference = weakref.ref(thing)\n    del thing\n    return reference() is None\n"
    if sys.version_info < (3, 11):
        pytest.skip("before 3.11, a caller holds its arguments")
    assert guard_of(f"{helper}with self.subTest():\n    freed = is_freed(set())\n    assert freed") is None


def test_coverage_still_sees_every_line(guard_of, folder):
    with (measured := coverage.Coverage(data_file=None, config_file=False, include=f"{folder}/sample*")).collect():
        assert guard_of("on_cpu = 1\nif not cuda():  # guard\n    return\non_cards()").endswith("# guard")
    (path,) = measured.get_data().measured_files()
    last = len(Path(path).read_text().splitlines())
    assert [line - last for line in sorted(measured.get_data().lines(path)) if line > last - 4] == [-3, -2, -1]


def test_a_debugger_still_sees_every_line(guard_of):
    lines, before = [], sys.gettrace()

    def trace(frame, event, argument):
        if frame.f_code.co_name == "test" and event == "line":
            lines.append(frame.f_lineno)
        return trace

    sys.settrace(trace)
    try:
        assert guard_of(IDLE["stored answer"]).endswith("# guard") and sys.gettrace() is trace
    finally:
        sys.settrace(before)
    assert [line - lines[0] for line in lines] == [0, 1, 2]


def test_a_profiler_keeps_its_place(guard_of):
    with cProfile.Profile() as profile:
        assert guard_of(IDLE["whole body"]).endswith("# guard")
    assert any(getattr(entry.code, "co_name", "") == "cuda" for entry in profile.getstats())


# Each bit of work leaves a mark.
WORK = ("marks.insert(0, 1)", "mark(marks)", "assert marks.append(1) is None")
SIMPLE = (*WORK, "pass", "return", "return", "print(end='')", "n = 1")
CONDITIONS = ("cuda()", "cuda()", "not cuda()", "marks is None", "marks is not None", "n == 0", "n == 1")
COMPOUND = (
    "if {condition}:\n{block}",
    "if {condition}:\n{block}",
    "if {condition}: {simple}",
    "if {condition}:\n{block}\nelse:\n{other}",
    "for n in range(2):\n{block}",
    "try:\n{block}\nfinally:\n    print(end=str())",
    "with open(os.devnull):\n{block}",
    "for n in range(2):\n    if {condition}:\n        continue\n{block}",
)


def generated_block(chance, depth):
    lines = []
    for _ in range(chance.randint(1, 2)):
        if depth and chance.random() < 0.75:
            parts = {"condition": chance.choice(CONDITIONS), "simple": chance.choice(SIMPLE)}
            parts |= {name: generated_block(chance, depth - 1) for name in ("block", "other")}
            lines.append(chance.choice(COMPOUND).format(**parts))
        else:
            lines.append(chance.choice(SIMPLE))
    return textwrap.indent("\n".join(lines), "    ")


def test_a_generated_case_that_did_anything_is_never_skipped(tmp_path):
    chance = random.Random(0)
    sources = [f"def test{index}(marks, n=0):\n{generated_block(chance, 1 + index % 3)}\n" for index in range(900)]
    path = tmp_path / "generated.py"
    path.write_text(
        "import os\ndef cuda(): return 'CARDS' in os.environ\ndef mark(marks): marks.insert(0, 1)\n" + "".join(sources)
    )
    exec(compile(path.read_text(), str(path), "exec"), functions := {})
    skipped = 0
    for index, source in enumerate(sources):
        function, marks = functions[f"test{index}"], []
        watcher = Watcher(function)
        with watcher:
            function(marks)
        assert not (marks and watcher.guard), source
        skipped += bool(watcher.guard)
    assert skipped > 50
