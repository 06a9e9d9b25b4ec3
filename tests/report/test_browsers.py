"""The page as browsers lay it out and print it."""

import base64
import io
import os
import shutil

import pypdf
import pytest
from selenium import webdriver

import interaudit
from tests.support import STUDY

QUIET = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)
# Every number's boxes on the screen. One that is broken has several.
NUMBERS = r"""
const page = document.querySelector("iframe").contentDocument, found = [];
page.querySelectorAll("details").forEach(part => part.open = true);
const texts = page.createTreeWalker(page.querySelector("article"), NodeFilter.SHOW_TEXT);
while (texts.nextNode()) {
  if (texts.currentNode.parentElement.closest("style, svg, pre, code, thead")) continue;
  for (const number of texts.currentNode.data.matchAll(/\d[\d,]*\.\d+/g)) {
    const range = page.createRange();
    range.setStart(texts.currentNode, number.index);
    range.setEnd(texts.currentNode, number.index + number[0].length);
    const boxes = [...range.getClientRects()].filter(box => box.width);
    found.push([number[0], new Set(boxes.map(box => Math.round(box.top))).size, boxes[0].right]);
  }
}
const figures = [...page.querySelectorAll("svg")].map(svg => svg.getBoundingClientRect().height);
return [page.documentElement.scrollWidth, found, figures];
"""
# Texts of figures that leave their figure, or overlap another.
CLASHES = """
document.querySelectorAll("details").forEach(part => part.open = true);
return [...document.querySelectorAll("svg")].flatMap(svg => {
  const frame = svg.getBoundingClientRect(), texts = [...svg.querySelectorAll("text")];
  const boxes = texts.map(text => text.getBoundingClientRect());
  const over = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) > 3
    && Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 5;
  const outside = box => box.left < frame.left - 2 || box.right > frame.right + 2
    || box.top < frame.top - 2 || box.bottom > frame.bottom + 2;
  const clashes = (box, i) => outside(box) || boxes.some((other, j) => j != i && over(box, other));
  return texts.filter((_, i) => clashes(boxes[i], i)).map(text => text.textContent);
});
"""


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request):
    chromium = request.param == "chromium"
    program, driver = map(
        shutil.which, (request.param, "chromedriver" if chromium else "geckodriver")
    )
    if not (program and driver):
        pytest.skip(f"{request.param} and its driver are not installed")
    if chromium:
        options = webdriver.ChromeOptions()
        as_root = ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
        options.arguments.extend([*QUIET.split(), *as_root])
        options.binary_location = program
        opened = webdriver.Chrome(options, webdriver.ChromeService(driver))
    else:
        options = webdriver.FirefoxOptions()
        options.add_argument("--headless")
        options.binary_location = os.path.realpath(program)
        opened = webdriver.Firefox(options, webdriver.FirefoxService(driver))
    opened.set_window_size(1100, 800)
    yield opened
    opened.quit()


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "report.html"
    formula = "I(1e7 * y) ~ x * z + u * h + (1|subject)"
    interaudit.audit(STUDY, formula, simulations=99).to_html(path)
    return path


@pytest.mark.parametrize("width", [390, 700, 1000])
def test_no_number_is_cut_off_or_broken(browser, page, width):
    frame = page.with_name("frame.html")
    source = page.read_text().replace("&", "&amp;").replace('"', "&quot;")
    frame.write_text(f'<meta charset="utf-8"><iframe width="{width}" srcdoc="{source}"></iframe>')
    browser.get(frame.as_uri())
    scroll_width, numbers, figures = browser.execute_script(NUMBERS)
    assert scroll_width <= width and len(numbers) > 50 and min(figures) > 120
    assert [text for text, lines, right in numbers if lines > 1 or right > width] == []


def test_no_label_of_a_figure_is_overprinted_or_cut_off(browser, page):
    browser.get(page.as_uri())
    assert browser.execute_script(CLASHES) == []


def test_the_first_screen_says_what_to_ask_for_and_links_open_what_is_folded(browser, page):
    browser.get(page.as_uri())
    assert browser.find_element("css selector", ".ask").rect["y"] < 600
    folded = browser.find_element("css selector", ".quiet-term > div")
    assert not folded.is_displayed()
    browser.find_element("css selector", f'a[href="#{folded.get_attribute("id")}"]').click()
    assert folded.is_displayed()


def test_folded_sections_print(browser, page):
    browser.get(page.as_uri())
    document = pypdf.PdfReader(io.BytesIO(base64.b64decode(browser.print_page())))
    printed = "".join("".join(sheet.extract_text().split()) for sheet in document.pages)
    assert "Simulatednull" in printed and "library(mgcv)" in printed
