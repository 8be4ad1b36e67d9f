"""The report as a reader meets it: on a laptop, on a phone and on paper."""

import json

import pytest

from common.scoring.report.columns import PERPLEXITIES, PLAIN
from shgn_jax import evaluate
from tests.common.scoring.test_report import edit, report, scores  # noqa: F401

pytestmark = pytest.mark.slow

A4_LESS_MARGINS = 703  # 186 mm, in CSS pixels.
CUT_OFF = """return [...document.querySelectorAll('th, td, svg')].filter(
    x => x.getBoundingClientRect().right > Math.min(
        innerWidth, (x.closest('.wide') ?? document.body).getBoundingClientRect().right) + 1
).map(x => x.textContent)"""


@pytest.fixture
def page(scores, tmp_path, browser):  # noqa: F811
    """A report that has every column, with wide figures and a long name."""
    for file in scores[:2]:
        stored = json.loads(file.read_text())
        more = {key: 12.345 for key in PLAIN if key not in stored} | {"ppl": 1178.42}
        bounds = {key: [value - 1, value + 1] for key, value in more.items()}
        edit(file, **more, intervals=stored["intervals"] | bounds)
    report(tmp_path, scores[0], f"a_long_name_without_any_spaces_in_it_at_all={scores[1]}")
    browser.get((tmp_path / "report.html").as_uri())
    return browser


def resize(browser, width):
    size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)


def texts(browser, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map(x => x.innerText)"
    return browser.execute_script(script, selector)


def test_columns_marks_and_rows_are_explained(page):
    headings = [x.rsplit("\xa0", 1) for x in texts(page, "thead th:not(:first-child)")]
    assert {name for name, _ in headings} == {
        x for y in texts(page, "dt") for x in y[:-1].split(", ")
    }
    lower = {name.removesuffix(" (as published)") for name, arrow in headings if arrow == "↓"}
    assert lower == {*(PLAIN[key].heading for key in PERPLEXITIES), "LR-2", "Repetition"}
    assert texts(page, "td b")[0] == "100.00" and not texts(page, ".quoted b, .baseline b")
    gain, loss = (page.find_element("css selector", f"td.{x}") for x in ("better", "worse"))
    assert "▲" in gain.text and "better" in gain.text and "▼" in loss.text and "worse" in loss.text
    assert gain.value_of_css_property("color") != loss.value_of_css_property("color")
    notes = " ".join(texts(page, ".note"))
    for term in ("copy events", "cm", "As published", "-"):
        assert f'"{term}" ' in notes
    assert "A signature says" in notes


def test_names_stay_in_view_on_a_phone(page):
    resize(page, 390)
    scrolled, left, right, is_on_top = page.execute_script("""
        const box = document.querySelector('.wide'), name = box.querySelector('tbody th');
        box.scrollLeft = 10000;
        name.scrollIntoView({inline: 'nearest'});
        const {left, right, top} = name.getBoundingClientRect();
        return [box.scrollLeft, left, right, document.elementFromPoint(left + 9, top + 9) == name];
    """)
    assert scrolled > 200 and 0 <= left < right < 390 / 2 and is_on_top
    assert page.execute_script("return document.documentElement.scrollWidth") <= 390


def test_every_column_shows_on_a_laptop_and_on_a4(page):
    assert len(texts(page, "thead th:not(:first-child)")) == 30 + 9
    resize(page, 1280)
    assert page.execute_script(CUT_OFF) == []
    resize(page, A4_LESS_MARGINS)
    page.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    assert page.execute_script(CUT_OFF) == []


def test_the_notes_are_true_of_this_report(page, write, tmp_path):
    told = "Marked words", "By sentence", "Baselines need", "w/o"
    assert all(x in texts(page, "body")[0] for x in told)
    files = {"good": "he went home .", "poor": "a cat sat . a cat sat .", "contexts": "tom left ."}
    good, poor, contexts = (write(name, f"{text}\n" * 30) for name, text in files.items())
    for file in (good, poor):
        flags = f"--references={good}", f"--contexts={contexts}", f"--output={file}.json"
        evaluate.main([f"--predictions={file}", *flags])
    report(tmp_path, f"{good}.json", f"{poor}.json")
    page.refresh()
    (text,) = texts(page, "body")
    assert not any(x in text for x in (*told, "†", "±", "p = 0.000"))
    assert "worse, p < 0.001" in text and "choice of stories only" in text
    assert "do not compare with these on 30" in text
