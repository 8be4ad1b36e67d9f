"""The rating page in each browser. Every answer is synthetic, and no person's judgement."""

import csv
import json
import shutil
from pathlib import Path

import pytest
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

from common.scoring.ratings.command import main

pytestmark = pytest.mark.slow

RELEASED = Path(__file__).parents[2] / "release/v1/ratings"
AWKWARD = "=1+1 </script><script>alert(1)</script> & 5%"
LONG = " And the story went on for a while." * 9
PHONE, LAPTOP = (390, 664), (1280, 640)


class Page:
    def __init__(self, driver, downloads, folder):
        self.driver, self.downloads, self.folder = driver, downloads, folder
        self.run = driver.execute_script

    def make(self, scheme="pairwise"):
        """Makes a study of two items, which no other test shares."""
        for word in ("good", "poor", "start"):
            line = f"{AWKWARD} {word} {self.folder.name}.{LONG}\n"
            (self.folder / word).write_text(line * (2 if scheme == "pairwise" else 1))
        files = [str(self.folder / name) for name in ("good", "poor")]
        flags = f"--contexts={self.folder}/start", f"--output={self.folder}/page.html"
        main(["make", *files, *flags, f"--scheme={scheme}", "--as-given"])

    def open(self, name=None, size=LAPTOP):
        self.driver.get((self.folder / "page.html").as_uri())
        self.driver.browsing_context.set_viewport(
            context=self.driver.current_window_handle,
            viewport={"width": size[0], "height": size[1]},
        )
        if name:
            self.find("#rater").send_keys(name, Keys.ENTER)

    def find(self, selector):
        return self.wait(lambda: self.driver.find_element("css selector", selector))

    def text(self, selector):
        return self.find(selector).text

    def click(self, selector):
        self.find(selector).click()

    def answer(self, value):
        for choice in self.driver.find_elements("css selector", f"[value='{value}']"):
            choice.click()

    def checked(self):
        return self.run("return [...document.querySelectorAll(':checked')].map((x) => x.value)")

    def is_in_view(self, selector):
        box = self.run("return arguments[0].getBoundingClientRect().toJSON()", self.find(selector))
        return -1 <= box["top"] < box["bottom"] <= self.run("return innerHeight") + 1

    def wait(self, condition):
        return WebDriverWait(self.driver, 30, 0.05).until(lambda _: condition())

    def export(self):
        """Returns the name and answer of each exported row."""
        self.click("#export")
        [file] = self.wait(lambda: [x for x in self.downloads.glob("*.csv") if x.stat().st_size])
        rows = csv.DictReader(file.replace(self.folder / file.name).read_text().splitlines())
        return [(row["rater"], row["answer"]) for row in rows]

    def tally(self):
        flags = f"--key={self.folder}/page.key.json", f"--output={self.folder}/tally"
        main(["tally", *map(str, self.folder.glob("*.csv")), *flags])
        return json.loads((self.folder / "tally").read_text())


@pytest.fixture
def page(each_browser, tmp_path):
    driver, downloads = each_browser
    first = driver.current_window_handle
    driver.switch_to.new_window("tab")
    yield Page(driver, downloads, tmp_path)
    for tab in set(driver.window_handles) - {first}:
        driver.switch_to.window(tab)
        driver.close()
    driver.switch_to.window(first)
    for file in downloads.iterdir():
        file.unlink()


@pytest.mark.parametrize("scheme", ["pairwise", "scale"])
def test_a_rater_from_the_first_item_to_the_tally(page, scheme):
    page.make(scheme)
    page.open('=synthetic,"1"', PHONE)
    for done in range(2):
        assert page.text("#done") == f"{done} of 2 done" and not page.text("#ending")
        assert page.text("#context").startswith(AWKWARD)
        is_good = page.text("#texts p").startswith(f"{AWKWARD} good")
        page.answer(("BA" if scheme == "pairwise" else "13")[is_good])
        if not done:
            page.open(size=PHONE)
            page.click("#known button")
    assert page.text("#ending").startswith("All done")
    assert page.is_in_view("#ending") and page.is_in_view("#export")
    assert page.run("return document.documentElement.scrollWidth <= innerWidth")
    assert page.export()[0][0] == '\'=synthetic,"1"'
    results = page.tally()
    figure, expected = ("win", [2]) if scheme == "pairwise" else ("mean", [3, 1])
    assert [own["relevance"][figure] for own in results["results"].values()] == expected
    assert results["unanswered"] == 0


def test_a_second_rater_starts_afresh_and_deletes_nothing_of_the_first(page):
    page.make()
    page.open("synthetic-1")
    page.answer("A")
    page.click("#next")
    page.answer("A")
    page.open("synthetic-2")
    assert (page.text("#done"), page.checked()) == ("0 of 2 done", [])
    page.answer("B")
    page.run("window.confirm = () => true")
    page.click("#restart")
    assert "Export your answers first" in page.text("#message")
    assert page.export() == [("synthetic-2", "B")] * 3
    page.click("#restart")
    assert (page.text("#done"), page.checked()) == ("0 of 2 done", [])
    page.open(" Synthetic-1")
    assert page.export() == [("synthetic-1", "A")] * 6
    results = page.tally()
    figures = results["results"]["good vs poor"]["fluency"]
    assert (figures["tie"], figures["win"] + figures["lose"], figures["kappa"]) == (1, 1, -1)


def test_answers_are_there_however_often_the_page_is_opened(page):
    """Chromium gives about one load in ten an empty storage, if the page asks for it too soon."""
    page.make()
    page.open("synthetic")
    page.answer("A")
    for _ in range(40):
        page.driver.get(page.driver.current_url)
        assert page.text("#known button") == "Continue as synthetic (1 of 2 done)"


def test_two_forms_of_one_text_look_the_same(page, write):
    files = write("one.txt", "then , ann did n't go .\n"), write("two.txt", "Then, Ann didn't go.")
    flags = (
        f"--contexts={write('start.txt', 'Ann was tired .')}",
        f"--output={page.folder}/page.html",
    )
    main(["make", *map(str, files), *flags])
    page.open("synthetic")
    assert page.text("#texts").split("\n") == [
        "A",
        "Then, Ann didn't go.",
        "B",
        "Then, Ann didn't go.",
    ]


def test_each_tab_exports_what_it_shows(page):
    page.make()
    page.open("synthetic-1")
    page.answer("A")
    first = page.driver.current_window_handle
    page.driver.switch_to.new_window("tab")
    page.open("synthetic-2")
    page.answer("B")
    page.click("#change")
    page.find("#rater").send_keys("synthetic-1", Keys.ENTER)
    page.answer("tie")
    page.open("synthetic-2")
    page.answer("B")
    page.driver.switch_to.window(first)
    page.wait(lambda: page.text("#done") == "2 of 2 done")
    assert (page.text("#who"), page.checked()) == ("synthetic-1", ["A"] * 3)
    assert page.export() == [("synthetic-1", "A")] * 3 + [("synthetic-1", "tie")] * 3


@pytest.mark.parametrize("by_keyboard", [False, True])
def test_next_shows_the_item_from_its_top(page, by_keyboard):
    page.make()
    page.open("synthetic", PHONE)
    if by_keyboard:
        ActionChains(page.driver).send_keys(*[Keys.SPACE, Keys.TAB] * 3).perform()
        assert not page.is_in_view("#place")
        ActionChains(page.driver).send_keys(Keys.ENTER).perform()
    else:
        page.answer("A")
        assert not page.is_in_view("#place")
        page.click("#next")
    assert (page.text("#place"), page.text("#done")) == ("Item 2 of 2", "1 of 2 done")
    assert page.is_in_view("#place") and page.is_in_view("#context")
    assert page.driver.switch_to.active_element == page.find("#questions input")


@pytest.mark.parametrize("methods", [["setItem"], ["setItem", "getItem"]], ids=["full", "gone"])
def test_answers_outlive_a_storage_that_fails(page, methods):
    page.make()
    page.open("synthetic")
    page.answer("A")
    page.run("window.working = Object.getOwnPropertyDescriptors(Storage.prototype)")
    page.run("for (const x of arguments[0]) Storage.prototype[x] = () => { throw 1 }", methods)
    page.answer("B")
    assert page.is_in_view("#unsaved")
    page.click("#next")
    page.answer("tie")
    expected = [("synthetic", "B")] * 3 + [("synthetic", "tie")] * 3
    assert page.export() == expected
    page.run("Object.defineProperties(Storage.prototype, working)")
    page.answer("A")
    assert not page.text("#unsaved")
    page.open("synthetic")
    assert page.export() == expected[:3] + [("synthetic", "A")] * 3


def test_messages_clear_when_they_no_longer_hold(page):
    page.make()
    page.open(" ")
    assert not page.find("#rating").is_displayed()
    page.find("#rater").send_keys("synthetic", Keys.ENTER)
    page.click("#export")
    assert "no answers" in page.text("#message")
    page.click("#next")
    assert not page.text("#message")
    page.answer("A")
    page.export()
    assert "unanswered: 1" in page.text("#message") and "unanswered: 1" in page.text("#ending")
    page.open("synthetic")
    assert "kept under this name" in page.text("#greeting")
    page.export()
    page.answer("A")
    assert not page.text("#message") and not page.text("#greeting")
    assert page.text("#ending").startswith("All done") and page.is_in_view("#export")


def test_a_released_page_tallies_and_its_successor_keeps_its_answers(page, tmp_path, monkeypatch):
    (tmp_path / "page.html").write_text("<p>")
    page.open()
    page.run("localStorage.mark = 1")
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True, ignore=lambda *_: ["answers"])
    monkeypatch.chdir(tmp_path)
    # That page asks for its storage too soon, so it is opened until it has the real one.
    page.wait(lambda: page.open("synthetic") or page.run("return localStorage.mark"))
    page.answer("tie")
    assert page.export() == [("synthetic", "tie")] * 3
    assert page.tally()["results"]["one vs other"]["fluency"]["tie"] == 1
    main("make one.txt other.txt --contexts contexts.txt --output page.html".split())
    page.open("synthetic-2")
    assert (page.text("#who"), page.text("#done")) == ("synthetic-2", "0 of 4 done")
    page.open("synthetic")
    assert page.export() == [("synthetic", "tie")] * 3
