import base64
import re

import pytest
from qiskit.circuit.library import real_amplitudes

import qassay
from support.browser import CHROMIUM, DRIVER, LAPTOP, PHONE, start_browser
from support.sample_results import MARKUP, SHORT_MARKUP, compared, marked_up

pytestmark = pytest.mark.skipif(
    not (CHROMIUM and DRIVER), reason="needs chromium and chromedriver on PATH"
)

PLANTED = {"img", "script", "s", "u"}
# The least height of any figure's text on the screen, and how far any leaves its figure.
FIGURE_TEXT = """(() => {
  const texts = [...document.querySelectorAll('svg text')];
  const outside = t => {
    const a = t.getBoundingClientRect(), b = t.ownerSVGElement.getBoundingClientRect();
    return Math.max(b.left - a.left, a.right - b.right, b.top - a.top, a.bottom - b.bottom);
  };
  const size = t => parseFloat(getComputedStyle(t).fontSize) * t.ownerSVGElement.getScreenCTM().a;
  return [Math.min(...texts.map(size)), Math.max(...texts.map(outside))];
})()"""


@pytest.fixture(scope="module")
def browser():
    with start_browser() as started:
        yield started


@pytest.fixture(scope="module")
def pages(server, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    for name, result in {"analysis": marked_up(server), "comparison": compared(server)}.items():
        result.report(folder / f"{name}.html")
    return folder


@pytest.mark.parametrize("width", [LAPTOP, PHONE])
@pytest.mark.parametrize("name", ["analysis", "comparison"])
def test_a_report_is_self_contained_quiet_and_fits(browser, pages, name, width):
    visit = browser.open(pages / f"{name}.html", width)
    assert (visit.requests, visit.log, visit.overflow) == ([], [], 0)
    assert not visit.tags & PLANTED
    smallest, outside = browser.run(FIGURE_TEXT)
    assert smallest > 10
    assert outside < 2


def test_a_tile_never_breaks_inside_a_number(browser, server, tmp_path):
    with qassay.Client(server.grpc_address, token=server.token) as client:
        found = client.analyze(real_amplitudes(2), "0.001*Z0", method="sampling")
    found.report(tmp_path / "small.html")
    browser.open(tmp_path / "small.html", 860)
    parts = browser.run("[...document.querySelectorAll('.q-number')].map(n => n.getClientRects())")
    assert len(parts) >= 6 and {len(rectangles) for rectangles in parts} == {1}


def test_users_markup_shows_as_text(browser, pages):
    text = browser.open(pages / "analysis.html").text
    assert browser.run("document.title") == "<u>file.py · qassay"
    assert f"# {MARKUP}" in text
    assert f"ValueError: {MARKUP}" in text
    assert "{{ 7 * 7 }} \\u202e" in text
    drawn = "[...document.querySelectorAll('svg text')].map(t => t.textContent)"
    assert set(SHORT_MARKUP) <= set(browser.run(drawn))

    text = browser.open(pages / "comparison.html").text
    assert f"{SHORT_MARKUP[1]} trains best." in text
    assert f"It failed. {MARKUP}" in text
    assert set(SHORT_MARKUP[:2]) <= set(browser.run(drawn))


def test_each_check_fails_on_a_page_that_deserves_it(browser, pages, tmp_path):
    html = (pages / "analysis.html").read_text()

    def visit(spoiled):
        (tmp_path / "spoiled.html").write_text(spoiled)
        return browser.open(tmp_path / "spoiled.html", PHONE)

    unescaped = html.replace("<h1>", '<h1><img src="planted.png"><script>1</script>')
    blocked = visit(unescaped)
    assert blocked.tags & PLANTED == {"img", "script"}
    assert any("Content Security Policy" in line for line in blocked.log)
    unguarded = visit(re.sub("<meta http-equiv.*>", "", unescaped))
    assert unguarded.requests == [(tmp_path / "planted.png").as_uri()]
    assert visit(html.replace("overflow-wrap: anywhere", "")).overflow > 0
    visit(html.replace("font-size: 7px", "font-size: 3px").replace('viewBox="0 0', 'viewBox="40 0'))
    smallest, outside = browser.run(FIGURE_TEXT)
    assert smallest < 10
    assert outside > 2


def test_a_report_prints_without_being_cut_off(browser, pages):
    browser.open(pages / "analysis.html")
    assert base64.b64decode(browser.driver.print_page()).startswith(b"%PDF")
    browser.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    try:
        # The width of A4 inside the margins.
        assert browser.open(pages / "comparison.html", 670).overflow == 0
        assert browser.open(pages / "analysis.html", 670).overflow == 0
    finally:
        browser.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": ""})


def test_results_share_a_dark_notebook_without_touching_it(browser, server, tmp_path):
    own = "<main><h1>a</h1><p><b>b</b><code>c</code></p><table><tr><td>d</table><svg><g/></svg>"
    styles = """[document.body, ...document.querySelectorAll('main *')].map(e => {
      const s = getComputedStyle(e);
      const keys = [...s].filter(k => !/size|height|width|origin/.test(k));
      return keys.map(k => s.getPropertyValue(k)).join();
    })"""

    def open_with(outputs):
        start = '<!doctype html><meta charset="utf-8"><body style="color:#eee;background:#111">'
        (tmp_path / "notebook.html").write_text(start + own + "</main>" + "".join(outputs))
        return browser.open(tmp_path / "notebook.html")

    open_with([])
    before = browser.run(styles)
    visit = open_with(r._repr_html_() for r in [marked_up(server)] * 2 + [compared(server)])
    assert (visit.requests, visit.log, visit.tags & PLANTED) == ([], [], set())
    assert browser.run(styles) == before
    ids = browser.run("[...document.querySelectorAll('[id]')].map(e => e.id)")
    assert len(ids) == len(set(ids)) > 20
    targets = re.findall(r'(?:href="|url\()#([\w-]+)', (tmp_path / "notebook.html").read_text())
    assert set(targets) == set(ids)
    inks = "[...document.querySelectorAll('.qassay :is(h1, h2, dd, td b, text)')].map(e => "
    inks += "getComputedStyle(e).color + (e.localName == 'text' ? getComputedStyle(e).fill : ''))"
    assert set(re.findall(r"rgb\(.*?\)", "".join(browser.run(inks)))) == {"rgb(238, 238, 238)"}

    open_with(["<style>td { color: red }</style>"])
    assert browser.run(styles) != before
