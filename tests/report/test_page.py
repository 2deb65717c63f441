"""The HTML report, in Chromium."""

import re
import shutil
import textwrap

import pytest
from playwright.sync_api import expect, sync_playwright

from gen_tests.report.collect import collect
from gen_tests.report.html import as_html
from gen_tests.report.outcomes import Attempt, PartOfRow, Report, Run, Test
from support import PASSES, ROOT, WITH_OUR_MACROS

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")
expect.set_options(timeout=30_000)
DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 360, "height": 740}


@pytest.fixture(scope="module")
def browser():
    quiet = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a report's page, which must raise no error or dialog, and load nothing else."""
    trouble, path = [], tmp_path / "report.html"
    page = browser.new_page(locale="en-US", timezone_id="Asia/Tokyo")
    page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))
    for event in ("pageerror", "dialog", "console"):
        page.on(event, lambda each: trouble.append(str(each)))

    def open_page(report, view="", size=DESKTOP):
        path.write_bytes(as_html(report))
        page.set_viewport_size(size)
        page.goto(path.as_uri() + view)
        return page

    yield open_page
    page.close()
    assert trouble == []


@pytest.fixture(scope="module")
def night(ran):
    return collect([ran.build], None)


def rows(page):
    return page.locator("#rows td:first-child")


def failure(page, name):
    return page.locator("details", has=page.locator(f"summary > b:text-is('{name}')"))


def test_the_parts_of_a_row_are_one_row(show):
    def part(row, number, status):
        attempt = Attempt(status, cause="wrong" * (status == "failed"), seconds=2, cases=[{}])
        return Test(f"{row}.part={number}of2", "build", [attempt], part=PartOfRow(row, number, 2))

    tests = [part("a", 1, "passed"), part("a", 2, "failed"), part("b", 1, "passed"), part("b", 2, "passed")]
    page = show(Report([Run("build", tests=[*tests, part("c", 1, "passed")])], []))
    expect(rows(page)).to_have_text(["a", "b", "c.part=1of2"])
    expect(page.locator("#rows tr").first).to_contain_text(
        re.compile("failed4 s2.*wrong; part 1 passed, part 2 failed")
    )
    page.get_by_role("link", name="a", exact=True).click()
    expect(failure(page, "a.part=2of2")).to_have_attribute("open", "")


def test_failures(ran, night, show):
    page = show(night)
    expect(page.locator("h1")).to_contain_text("18 tests: 8 failed")
    expect(page.locator("#failures h2")).to_have_text(["New failures (8)", "Still failing (1)", "Flaky (1)"])
    expect(page.locator(".group summary > b")).to_have_text(["test_no_import", "test_no_import_either"])
    expect(page.locator("#slower")).to_contain_text("test_pass: ")
    hangs = failure(page, "test_hangs")
    expect(hangs.locator("summary")).to_contain_text("failing since")
    expect(hangs.get_by_role("img", name="passed, flaky, failed, failed, timed out")).to_be_visible()
    assert "failed failed" not in page.inner_text("#failures")

    page.get_by_role("link", name="test_fails", exact=True).click()
    ranks = failure(page, "test_fails").locator(".ranks").first.locator("> div")
    expect(ranks.locator("h4")).to_have_text(["rank 6 failed first", *(f"rank {n}" for n in (0, 1, 2, 3, 4, 5, 7))])
    expect(ranks.first.locator("h4")).to_be_in_viewport()
    expect(ranks.nth(1)).to_contain_text(f"100% of rank 0 ?{ran.hostile}")
    assert "10%" not in ranks.nth(1).inner_text() and "[32m" not in ranks.nth(1).inner_text()
    left, right = (ranks.nth(index).bounding_box() for index in (0, 1))
    assert left["y"] == right["y"] and left["x"] < right["x"]
    assert page.locator("img").count() == 0

    hangs.locator("summary").click()
    expect(hangs).to_contain_text("Stack of rank 1")
    failure(page, "test_fails_two_ways").locator("summary").click()
    titles = failure(page, "test_fails_two_ways").locator("h3")
    expect(titles).to_contain_text(["second try", "first try"])


def test_the_address_holds_the_view(night, show):
    page = show(night)
    page.select_option("#status", "failed")
    expect(rows(page)).to_have_count(9)
    page.select_option("#label", "nightly")
    expect(rows(page)).to_have_text(["plain_fails", "test_hangs"])
    page.select_option("#owner", "team-io")
    page.reload()
    expect(rows(page)).to_have_text(["test_hangs"])
    expect(page.locator("summary > b")).to_have_text(["test_hangs"])
    page.go_back()
    expect(rows(page)).to_have_text(["plain_fails", "test_hangs"])
    expect(page.locator("#owner")).to_have_value("")

    page.get_by_role("link", name="Show all", exact=True).click()
    expect(rows(page)).to_have_count(18)
    page.locator("#filter").press_sequentially("NO DRIVER")
    expect(rows(page)).to_have_text(["test_skips", "test_skips_too"])
    page.go_back()
    expect(rows(page)).to_have_count(18)

    failure(page, "test_flaky").locator("summary").click()
    assert page.url.endswith("#test=test_flaky")
    page.reload()
    expect(failure(page, "test_flaky").get_by_text("Attempt 1 of 2")).to_be_in_viewport()
    page.go_back()
    expect(page.locator("details[open]")).to_have_count(0)


def test_on_a_phone(night, show):
    page = show(night, "#test=test_fails", PHONE)
    expect(failure(page, "test_fails").locator("summary")).to_be_in_viewport()
    for summary in page.locator("details:not([open]) summary").element_handles():
        summary.click()
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    assert failure(page, "test_fails").locator(".ranks > div").first.bounding_box()["width"] > 300


def lanes_of_tests(count):
    attempts = [Attempt("passed", started=1 + n // 8, seconds=0.9, devices=[str(n % 8)]) for n in range(count)]
    tests = [Test(f"test_{n}", "build", [attempt]) for n, attempt in enumerate(attempts)]
    return Report([Run("build", started=1, devices=list("01234567"), tests=tests)], [])


def test_the_timeline_by_keyboard_and_mouse(show):
    page = show(lanes_of_tests(24))
    for key in ("Tab", "Tab", "Tab", "ArrowDown", "End", "ArrowLeft"):
        page.keyboard.press(key)
    expect(page.locator("#pointed")).to_contain_text("GPU 1 (7% idle): test_9 passed")
    page.keyboard.press("Enter")
    expect(rows(page)).to_have_text(["test_9"])
    page.locator("#lanes").click(position={"x": 100, "y": 22 + 10})
    expect(rows(page)).to_have_text(["test_1"])
    page.go_back()
    expect(rows(page)).to_have_text(["test_9"])


def test_ten_thousand_tests(show):
    report = lanes_of_tests(10_000)
    report.tests[9999].last.seconds = 600
    page = show(report)
    expect(rows(page)).to_have_count(200)
    for _ in range(2):
        page.locator("th button:text-is('Time')").click()
    page.reload()
    expect(rows(page).first).to_have_text("test_9999")
    page.click("#more")
    expect(rows(page)).to_have_count(400)


def on_the_timeline(page, seconds, y):
    page.locator("#lanes").click(position={"x": page.evaluate(f"timeline.x({seconds})"), "y": y})


def test_tests_that_share_a_gpu_have_a_strip_each(show):
    attempts = [Attempt(status, started=1, seconds=5, devices=["0"]) for status in ("passed", "failed", "passed")]
    tests = [Test(f"test_{n}", "build", [attempt]) for n, attempt in enumerate(attempts)]
    page = show(Report([Run("build", started=1, tests=tests)], []))
    for strip in (1, 2, 0):
        on_the_timeline(page, 2, 22 * strip + 10)
        assert page.url.endswith(f"#test=test_{strip}")
    written = "() => { const all = []; byId('lanes').getContext('2d').fillText = (text) => all.push(text); "
    assert {"test_0", "test_1", "test_2"} <= set(page.evaluate(written + "drawTimeline(); return all }"))


def shards(**seconds):
    def run(name):
        attempt = Attempt(cause="wrong", started=1, seconds=seconds[name], devices=["0"])
        return Run(f"shard-{name}", started=1, tests=[Test(f"test_{name}", f"shard-{name}", [attempt])])

    return Report([run(name) for name in seconds], [])


def test_a_lane_ends_where_its_shard_did(show):
    page = show(shards(long=11, short=2))
    opacities = """(places) => {
        const { data, width } = byId("lanes").getContext("2d").getImageData(0, 0, byId("lanes").width, 44);
        return places.map(([seconds, y]) => data[4 * (y * width + Math.round(timeline.x(seconds))) + 3]);
    }"""
    assert page.evaluate(opacities, [[8, 3], [1, 25], [8, 25]]) == [255, 255, 0]


def test_a_link_to_a_test_that_has_moved_or_is_gone(show):
    page = show(shards(a=1, b=1), "#test=test_a&build=shard-b")
    expect(page.locator("details[open] summary > b")).to_have_text("test_a")
    expect(page.locator("#gone")).to_be_hidden()
    page = show(shards(a=1, b=1), "#test=test_c&build=shard-b")
    expect(page.get_by_role("alert")).to_contain_text("no test named test_c")
    expect(rows(page)).to_have_count(2)


def test_what_failed_recently_and_what_leaked(night, show):
    page = show(night)
    recently = page.locator("#failed-recently p")
    expect(recently).to_have_text(["test_leaks: flaky across runs", "test_passes:"])
    expect(recently.first.get_by_role("img", name="passed, failed, passed")).to_be_visible()
    expect(page.locator("#leaks")).to_contain_text("test_leaks: sleep 99")
    expect(failure(page, "test_flaky").locator("summary")).to_contain_text("passed 1 of 2 attempts")
    page.select_option("#status", "flaky")
    expect(rows(page)).to_have_text(["test_hangs", "test_flaky", "test_leaks"])


def test_a_link_starts_at_the_top_and_back_returns_to_it(night, show):
    page = show(night, size={"width": 1280, "height": 300})
    failure(page, "test_hangs").locator("summary").click()
    link = failure(page, "test_hangs").get_by_role("link", name="All of team-io")
    link.scroll_into_view_if_needed()
    top = page.evaluate("scrollY")
    link.click()
    expect(rows(page)).to_have_text(["test_hangs"])
    assert top > 0 == page.evaluate("scrollY")
    page.go_back()
    expect(link).to_be_focused()
    assert page.evaluate("scrollY") == top

    in_the_table = page.locator("#rows").get_by_role("link", name="test_fails", exact=True)
    in_the_table.click()
    page.go_back()
    expect(in_the_table).to_be_focused()


def test_the_table_breaks_no_word_and_the_page_has_one_time_zone(night, show):
    page = show(night, size={"width": 1220, "height": 800})
    broken_words = """[...document.querySelectorAll("#rows td, #rows a")].flatMap((cell) => [...cell.childNodes])
        .filter((node) => node.nodeType === Node.TEXT_NODE)
        .flatMap((node) => [...node.data.matchAll(/\\w+/g)].filter(({ 0: word, index }) => {
            const range = new Range();
            range.setStart(node, index);
            range.setEnd(node, index + word.length);
            return range.getClientRects().length > 1;
        }))"""
    assert page.evaluate(broken_words) == []
    assert page.evaluate("byId('tests').scrollWidth") <= 1220
    assert "JST" not in page.inner_text("body") and "UTC" not in page.inner_text("body")
    expect(failure(page, "test_hangs").locator("summary")).to_contain_text(re.compile(r"Nov 17, 2023, 7:13\sAM GMT\+9"))
    expect(page.locator("#runs")).to_contain_text("GMT+9")


def test_a_googletest_binary(project, googletest, show):
    more = f"""
        add_test(NAME sums COMMAND {googletest} --gtest_color=yes --gtest_filter=Sums.*)
        add_test(NAME memory COMMAND {googletest} --gtest_filter=Memory.*)
        set_tests_properties(sums PROPERTIES GEN_TESTS_OWNER team-math LABELS unit)
    """
    project.write("name\ntest_a", top=WITH_OUR_MACROS + more, test_a=PASSES).ctest()
    for size in (DESKTOP, PHONE):
        page = show(collect([project.build], None), "#owner=team-math&label=unit", size)
        expect(rows(page)).to_have_text(["sums"])
        sums = page.locator("details[open]")
        expect(sums.locator(".cause")).to_have_text("Failed")
        expect(sums.locator("pre")).to_contain_text(["sums.cc:4: Failure", "[  FAILED  ] Sums.Early"])
        expect(sums).to_contain_text("gen-tests adopt DIR --build BUILD")
        assert page.evaluate("document.documentElement.scrollWidth") == size["width"]
    page.get_by_role("link", name="Show all", exact=True).click()
    expect(failure(page, "memory").locator(".cause")).to_have_text("SEGFAULT")
    expect(page.locator("#timeline")).to_contain_text("lacks 2 plain tests")
    page.locator("#lanes").focus()
    expect(page.locator("#pointed")).to_contain_text("worker 1: test_a passed")  # with no idle share


def test_of_two_ranks_the_stuck_one_comes_first(project, show):
    pytest.importorskip("paddle")
    module = """
        import time, paddle, paddle.distributed as dist
        def load():
            time.sleep(999)
        def test_it():
            dist.init_parallel_env()
            if dist.get_rank() == 1:
                load()
            dist.all_reduce(paddle.ones([1]))
    """
    project.write("name,ranks,timeout\ntest_a,2,20", test_a=textwrap.dedent(module).lstrip()).ctest()
    page = show(collect([project.build], None))
    expect(page.locator("summary .cause")).to_contain_text("others wait for rank 1: it is at test_a.py:3, in load")
    expect(page.locator(".ranks h4")).to_have_text(["rank 1 holds up the others", "rank 0"])
    page.set_viewport_size({"width": 1280, "height": 2000})
    expect(page.locator("pre b")).to_contain_text(['test_a.py", line 3 in load', 'test_a.py", line 8 in test_it'])
    for line in page.locator("pre b").all():
        expect(line).to_be_in_viewport()


def test_a_link_opens_a_failure_that_is_far_down(show):
    tests = [Test(f"test_{n}", "build", [Attempt(cause=f"KeyError: {'x' * (n // 10)}y")]) for n in range(600)]
    page = show(Report([Run("build", tests=tests)], []), "#test=test_599")
    expect(page.locator("details[open] summary > b")).to_have_text("test_599")
    expect(page.locator("details[open]")).to_be_in_viewport()


def test_calls_side_by_side_and_simulated_gpus(show):
    def call(number, text, marked=False):
        return {
            "key": f"0#{number}",
            "number": number,
            "text": text,
            "file": "/src/model.py",
            "line": 88,
            "marked": marked,
        }

    ranks = [
        {"rank": 0, "state": "waits for rank 1", "calls": [call(1, "barrier"), call(2, "recv"), call(3, "SUM", True)]},
        {"rank": 1, "state": "is running", "calls": [call(2, "send"), call(3, "MAX", True), call(4, "<b>")]},
    ]
    calls = {"disagreement": {"text": "the ranks disagree", "ranks": [1]}, "ranks": ranks}
    attempt = Attempt(cause="the ranks disagree", calls=calls, is_simulated=True, rerun="gen-tests run test_a")
    page = show(Report([Run("build", tests=[Test("test_a", "build", [attempt])])], []))
    expect(page.locator(".calls tr").first.locator("th")).to_contain_text(["call", "rank 1", "rank 0waits for rank 1"])
    cells = [text.removesuffix("model.py:88") for text in page.locator(".calls td").all_text_contents()]
    assert cells == ["", "barrier", "send", "recv", "MAX", "SUM", "<b>", ""]
    expect(page.locator(".marked b")).to_have_text(["MAX", "SUM"])
    expect(page.locator("code:text-is('gen-tests run test_a')")).to_be_visible()
    expect(page.locator("h1")).to_contain_text("1 on simulated GPUs")
    expect(page.locator("#simulation")).to_contain_text("no GPU was tested")


def test_a_failed_checks_picture(project, show):
    pytest.importorskip("paddle")
    module = """
        import blocks, pytest
        from gen_tests import checks

        def test_fails_as_it_should():
            with pytest.raises(AssertionError):
                checks.check_training(blocks.stack(forward_factor=1.05), mp=2)

        def test_fails():
            checks.check_training(blocks.stack(backward_factor=2), mp=2)
    """
    blocks = (ROOT / "tests/checks/ranks/blocks.py").read_text().replace("block_{i}", "<b>&{i}")
    project.write("name,ranks\ntest_model,2\n", test_model=module, blocks=blocks)
    assert "warm start" in project.ctest()["test_model"].output
    picture = show(collect([project.build], None), "#test=test_model").locator("img")
    expect(picture).to_have_attribute("alt", re.compile(r"backward: <b>&2\.up is the first wrong layer"))
    expect(picture).to_have_js_property("naturalWidth", 860)
