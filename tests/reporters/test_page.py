"""The HTML report, in Chromium."""

import base64
import shutil

import pytest
from msgspec import structs

from skill_tiers.core.findings import Severity
from skill_tiers.core.report import Report, SkillEntry, TierResult, combine_reports
from skill_tiers.core.results.listings import Listing
from skill_tiers.gateway.scripted import Failure, call, in_turn
from skill_tiers.reporters import html, json_report
from tests.behavioral.harness import FAILING_ANSWER, answer_well_if_offered, build_case, harness
from tests.project import require
from tests.reporters import sample
from tests.scripted import scripted

__all__ = ["harness", "scripted"]

pytestmark = pytest.mark.integration

PIXEL_PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
OPEN_ALL = "document.querySelectorAll('details').forEach((each) => each.open = true)"
SCRIPT = "<script>window.ran = 1</script><img src=https://example.invalid onerror='window.ran = 1'>"


@pytest.fixture(scope="module")
def browser():
    require(shutil.which("chromium"), "chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def open_report(browser, project):
    def open_report(report, **options):
        path = project.write("report.html", html.render_report(report, project.settings()).encode())
        page = browser.new_context(offline=True, **options).new_page()
        page.on("request", lambda request: events.append(request.url))
        page.on("pageerror", lambda error: events.append(str(error)))
        page.goto(path.as_uri())
        return page

    events = []
    yield open_report
    assert {url for url in events if not url.startswith("file:")} == set()


@pytest.mark.promise(number=9)
def test_page_shows_agent_html_without_running_it(open_report, project):
    project.write(".skill-tiers/trial/outputs/page.html", f"<h1>Made</h1>{SCRIPT}")
    page = open_report(sample.make_report(SCRIPT))
    page.evaluate(OPEN_ALL)
    assert page.get_by_text("<h1>Made</h1>").first.is_visible()
    assert page.evaluate("window.ran") is None


def test_top_finding_links_to_its_source_line(open_report):
    page = open_report(sample.make_report())
    page.locator(".first a").first.click()
    assert page.locator("#abc .here").is_visible()


def test_page_filters_thousand_skills_by_keyboard(open_report):
    other_skills = [SkillEntry(f"skill-{number}", f"skills/{number}") for number in range(999)]
    report = sample.make_report()
    page = open_report(structs.replace(report, skills=[report.skills[0], *other_skills]))
    page.keyboard.type("/skill-99")
    assert page.inner_text("#shown") == "10 of 1000 shown, with 0 findings."
    for key in ("ArrowDown", "j", "Enter"):
        page.keyboard.press(key)
    assert page.inner_text(".skill[open] .name").strip() == "skill-990"
    page.fill("#filter", "")
    page.select_option("#status", label="Failing")
    assert page.inner_text("#shown") == "1 of 1000 shown, with 3 findings."


def test_page_fits_phone_and_follows_color_scheme(open_report):
    page = open_report(
        sample.make_report(), viewport={"width": 360, "height": 700}, color_scheme="dark"
    )
    page.evaluate(OPEN_ALL)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    background = "getComputedStyle(document.body).backgroundColor"
    assert page.evaluate(background) == "rgb(20, 23, 28)"
    page.click("#theme")
    assert page.evaluate(background) == "rgb(255, 255, 255)"


def make_triage_report():
    """Return a report in which `a` fails lint, `b` fails scan and `c` has a scan warning."""
    findings = [
        sample.make_finding("a link is dead", skill="a", fingerprint="link"),
        sample.make_finding("it is long", skill="b", fingerprint="long", severity=Severity.NOTE),
        sample.make_finding("it runs a download", skill="b", fingerprint="run", tier="scan"),
        sample.make_finding(
            "odd", skill="c", fingerprint="odd", tier="scan", severity=Severity.WARNING
        ),
    ]
    return Report(
        tiers=[TierResult("lint", ""), TierResult("scan", "")],
        skills=[SkillEntry(name, f"x/{name}") for name in "abcd"],
        findings=findings,
    )


def get_visible_skills(page):
    return "".join(name.strip() for name in page.locator(".skill:visible .name").all_inner_texts())


def get_view(page):
    """Return the values of the controls, the visible skills and the number of open panels."""
    values = [page.input_value(f"#{name}") for name in ("filter", "tier", "status", "severity")]
    return values, get_visible_skills(page), page.locator("details[open]").count()


@pytest.mark.parametrize(
    ("fragment", "expected"),
    [
        ("status=failing&tier=scan", "b"),
        ("status=failing&q=scan", "b"),
        ("status=passing&tier=lint", "bcd"),
        ("severity=warning", "c"),
        ("severity=error&tier=lint", "a"),
        ("q=RUNS+download", "b"),
        ("q=nothing", ""),
        ("tier=gone&status=%&open=gone&at=gone", "abcd"),
    ],
)
def test_filters_select_skills(open_report, fragment, expected):
    page = open_report(make_triage_report())
    page.goto(f"{page.url}#{fragment}")
    page.reload()
    assert get_visible_skills(page) == expected


def test_reload_back_and_forward_restore_each_view(open_report):
    page = open_report(make_triage_report())
    views = [get_view(page)]
    for act in (
        lambda: page.click(".tiers button[value=scan]"),
        lambda: page.locator(".skill:visible > summary").first.click(),
        lambda: page.locator("#filter").press_sequentially("download"),
        lambda: page.click("button[type=reset]"),
    ):
        act()
        views.append(get_view(page))
    assert [view[1:] for view in views] == [
        ("abcd", 0),
        ("bc", 0),
        ("bc", 1),
        ("b", 1),
        ("abcd", 1),
    ]
    for view in reversed(views[:-1]):
        page.go_back()
        assert get_view(page) == view
        page.reload()
        assert get_view(page) == view
    page.go_forward()
    page.go_forward()
    assert get_view(page) == views[2]
    assert page.locator(".finding:visible strong").all_inner_texts() == ["it runs a download"]


def test_link_to_filtered_finding_clears_filters(open_report):
    page = open_report(make_triage_report())
    page.select_option("#tier", "scan")
    page.click(".first a[href='#run']")
    assert page.input_value("#tier") == "scan"
    page.select_option("#severity", "warning")
    page.click(".first a[href='#run']")
    assert get_view(page) == (["", "", "", ""], "abcd", 1)
    page.goto(page.url.partition("#")[0] + "#odd")
    assert page.locator(".finding:visible").get_attribute("id") == "odd"


@pytest.fixture
def real_report(harness):
    """Two agents with passed, failed and errored trials, a picture and trigger trials."""
    project = harness.project
    draw = in_turn(call("bash", command="cp in.png out.png; seq 2000"), FAILING_ANSWER)

    def reply(request):
        if "Make table 3" in request.text and request.model == "weak":
            return Failure(400, "the context is too long")
        return (draw if "Make table 2" in request.text else answer_well_if_offered)(request)

    harness.agent = reply
    project.write("evals/csv-table/in.png", PIXEL_PNG)
    harness.write_cases(build_case(1), build_case(2, files=["in.png"]), build_case(3))
    labels = {"convert my CSV file to a Markdown table": True, "Make table 2 in oak": False}
    labels |= {"Make table 3 from this CSV file": True}
    cases = [{"query": query, "should_trigger": label} for query, label in labels.items()]
    project.write("evals/csv-table/triggers.json", cases)
    agents = [f"--agent=builtin:openai-chat:{model}" for model in ("weak", "strong")]
    reports = []
    for run in (
        lambda: project.run("check"),
        lambda: harness.run(*agents, "--repeat=1"),
        lambda: harness.run(*agents, "--repeat=1", "--triggers"),
    ):
        run()
        reports.append(json_report.load_report(project.root / ".skill-tiers/report.json"))
    listing = Listing(skill="csv-table", agent="codex", status="cut", shown=40, length=76)
    return combine_reports([*reports, Report(listings=[listing])])


def test_page_of_real_run_supports_triage(open_report, real_report):
    page = open_report(real_report)
    deltas = page.locator(".skill .deltas > span").all_inner_texts()
    assert [("points" in text, "tokens" in text) for text in deltas] == [(True, True)] * 2

    page.fill("#filter", "context too long")
    page.click(".skill > summary .name")
    page.locator(".finding", has_text="trials errored").locator(".trial-links a").first.click()
    page.reload()
    assert "the context is too long" in page.inner_text(".trial.errored.target")

    page.click("button[type=reset]")
    page.locator(".finding", has_text="must pass").locator(".trial-links a").first.click()
    trial = page.locator(".trial.failed.target")
    for label in ("Steps", "Show all", "out.png"):
        trial.locator("summary", has_text=label).click()
    assert "1999\n2000" in trial.inner_text()
    assert (
        trial.locator("img").evaluate("async (image) => (await image.decode(), image.width)") == 1
    )
    assert page.locator(".delta text").all_text_contents()[:3] == ["\N{MINUS SIGN}100", "0", "+100"]
    assert page.get_by_text("It ranks first but passes: its score").is_visible()
    assert page.get_by_text("40 of 76 characters").is_visible()
    assert page.get_by_role("heading", name="What real agents loaded").is_visible()


def test_no_element_is_off_screen(open_report, real_report):
    page = open_report(real_report)
    page.evaluate(OPEN_ALL)
    find_clipped = """[...document.querySelectorAll("main *")]
          .filter((each) => each.getBoundingClientRect().right > innerWidth)
          .map((each) => each.outerHTML.slice(0, 80))"""
    for width in (320, 768, 1000, 1280):
        page.set_viewport_size({"width": width, "height": 700})
        assert page.evaluate(find_clipped) == [], width
