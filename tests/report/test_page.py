"""The HTML report, in Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from gen_tests.report.html import as_html
from gen_tests.report.outcomes import Attempt, Report, Run, Test

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")


@pytest.fixture
def show():
    """Opens a page, which must raise no error or dialog, and load nothing else."""
    trouble = []
    with sync_playwright() as playwright:
        quiet = [
            "--disable-background-networking",
            "--disable-component-update",
            "--host-resolver-rules=MAP * ~NOTFOUND",
        ]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet).new_page()

        def open_page(path):
            page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))
            for event in ("pageerror", "dialog", "console"):
                page.on(event, lambda each: trouble.append(str(each)))
            page.goto(path.as_uri())
            return page

        yield open_page
    assert trouble == []


def names(page):
    return page.locator("#rows td:first-child").all_text_contents()


def test_a_real_run(ran, show, tmp_path):
    ran.gen_tests("report", ran.build, "--html", tmp_path / "report.html", status=1)
    page = show(tmp_path / "report.html")
    expect(page.locator("h1")).to_contain_text("12 tests: 5 failed")

    page.get_by_role("link", name="test_fails").click()
    ranks = page.locator("details", has_text="test_fails").locator(".ranks > div")
    expect(ranks.locator("h3")).to_have_text(["rank 0", "rank 1 failed first"])
    expect(ranks.first).to_contain_text(ran.hostile)
    left, right = (each.bounding_box() for each in ranks.all())
    assert left["y"] == right["y"] and left["x"] < right["x"]
    assert page.locator("img").count() == 0
    page.get_by_role("link", name="test_hangs").click()
    expect(page.locator("details", has_text="test_hangs").locator(".ranks > div").last).to_contain_text(
        "Stack of rank 1"
    )

    page.fill("#filter", "NO DRIVER")
    assert names(page) == ["test_skips", "test_skips_too"]
    page.fill("#filter", "")
    page.select_option("#status", "flaky")
    assert names(page) == ["test_flaky"]


def test_ten_thousand_tests(show, tmp_path):
    attempts = [Attempt("passed", started=1 + n // 8, seconds=n / 10**4, devices=[str(n % 8)]) for n in range(10_000)]
    attempts[0].seconds = 600
    tests = [Test(f"test_{n}", "build", [attempt]) for n, attempt in enumerate(attempts)]
    (tmp_path / "report.html").write_bytes(
        as_html(Report([Run("build", started=1, devices=list("01234567"), tests=tests)], []))
    )
    page = show(tmp_path / "report.html")
    assert len(names(page)) == 200
    for _ in range(2):
        page.get_by_role("button", name="Time").first.click()
    assert names(page)[:2] == ["test_0", "test_9999"]
    page.click("#more")
    assert len(names(page)) == 400

    page.locator("#lanes").click(position={"x": 300, "y": 22 + 10})
    assert int(page.input_value("#filter").removeprefix("test_")) % 8 == 1
