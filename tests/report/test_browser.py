"""The report in a real browser."""

import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import sgpo
from tests.report.pages import files_calling_a_tool, files_quoting
from tests.support.ports import REFUSING
from tests.support.repos import Repo

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
MARKUP = f'<script>document.title="ran"</script><img src="http://{REFUSING}/x">'

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")]


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("browser")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCRATCH", str(folder))
        repo = Repo.create(folder / "echo", files_quoting(MARKUP))
        sgpo.optimize(repo.path, merge=True)
    return Path(sgpo.report(repo.path, held_out=True).path).as_uri()


@pytest.fixture(scope="module")
def browser():
    offline = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM, args=offline) as browser:
        yield browser


@pytest.mark.parametrize("bypass_csp", [False, True], ids=["with its policy", "by escaping alone"])
def test_markup_in_a_task_an_output_and_a_diff_is_text(browser, address, bypass_csp):
    page = browser.new_page(bypass_csp=bypass_csp)
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(address)

    task = page.locator("#tasks .task").nth(1)
    task.locator("summary").click()
    for text in (task.locator(".text").first, task.locator(".after .text")):
        expect(text).to_be_visible()
        expect(text).to_contain_text(MARKUP)

    expect(page.locator(".diff:visible")).to_have_count(0)
    page.locator(".lineage a.kept").click()
    expect(page.locator(".diff:visible .removed")).to_contain_text(MARKUP)
    scrolled = page.evaluate("scrollY")
    page.get_by_role("link", name="Close").click()
    expect(page.locator(".diff:visible")).to_have_count(0)

    assert page.evaluate("scrollY") == scrolled > 0
    assert page.locator("script, img").count() == 0
    assert (page.title(), requests, complaints) == ("echo · sgpo report", [address], [])


def test_a_point_opens_its_candidate_and_the_filter_hides_tasks(browser, address):
    page = browser.new_page()
    page.goto(address)
    page.locator(".plot.round .admitted").click()
    expect(page.locator(".panel:visible")).to_contain_text("Prune the instruction of echo")
    page.go_back()
    page.get_by_label("same 1").check()
    expect(page.locator(".task:visible .id")).to_have_text(["unchanged"])


@pytest.mark.parametrize("width", [1240, 360])
def test_a_trace_comparison_opens_with_its_first_difference_marked(browser, make_repo, width):
    repo = make_repo(files_calling_a_tool(search={"operations": ["prune"]}))
    sgpo.optimize(repo.path)
    page = browser.new_page(viewport={"width": width, "height": 700})
    page.goto(Path(sgpo.report(repo.path, held_out=True).path).as_uri())
    task = page.locator("#tasks .task").nth(1)
    expect(task.locator(".trace")).to_be_hidden()
    task.locator("summary").click()

    first = task.locator(".trace .first")
    expect(first.get_by_text("First difference")).to_be_visible()
    expect(first.locator(".before")).to_contain_text('{"text": "KINDLY REPEAT')
    expect(first.locator(".after")).to_contain_text('{"text": "kindly repeat')
    before, after = (first.locator(side).bounding_box() for side in (".before", ".after"))
    assert before["y"] == after["y"]
    assert before["x"] + before["width"] <= after["x"] + 1
    assert page.evaluate("document.documentElement.scrollWidth") == width


@pytest.mark.parametrize(("scheme", "background"), [("light", "rgb(245, 246, 248)"), ("dark", "rgb(14, 16, 21)")])
def test_it_fits_a_narrow_window_in_either_scheme(browser, address, scheme, background):
    page = browser.new_page(viewport={"width": 360, "height": 700}, color_scheme=scheme)
    page.goto(address)
    expect(page.locator("body")).to_have_css("background-color", background)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
