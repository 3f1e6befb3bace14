"""The page in Chromium, as a reader uses it. One browser serves all the tests."""

import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from greentilt.report import terms
from greentilt.report.page import render
from tests.report.chromium import DESKTOP, PHONE, Chromium
from tests.report.examples import HOSTILE, finetuned, two_catalogs, worded

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")]

PROBE = (Path(__file__).parent / "report_probe.js").read_text()
TAB, ENTER, DOWN = ("Tab", 9), ("Enter", 13), ("ArrowDown", 40)


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    browser = Chromium(tmp_path_factory.mktemp("chromium"))
    browser.send("Page.addScriptToEvaluateOnNewDocument", source=PROBE)
    yield browser
    browser.close()


@pytest.fixture
def browser(chromium):
    """Whatever a test does, the page must raise nothing, fetch nothing, and make no element of a user's text."""
    yield chromium
    assert chromium.complaints() == []
    assert chromium.evaluate("[fetched(), all('body :is(img, i, a[href=\"#\"])').length]") == [[], 0]


def assert_plots_work(browser):
    """Returns the saved plots by their place."""
    places = browser.evaluate("all('.plot').map(plot => plot.id)")
    assert browser.evaluate("drawn()") == places
    assert browser.evaluate("spoiledLabels()") == []
    saved = browser.evaluate("savedPlots()")
    assert [(each["name"], each["tag"], each["width"]) for each in saved] == [
        (f"{id}.svg", "svg", "720") for id in places
    ]
    assert browser.evaluate("pickLastViews().then(pickersThatNameAnotherPlot)") == []
    return dict(zip(places, saved, strict=True))


def crowded(run):
    """The run with more backbones, which have long names and start close together."""
    others = ["most-bought", "lightgcn", "two-towers-with-text"]
    results = [row | {"backbone": name} for name in others for row in run.summary["results"]]
    points = pd.concat([run.points, *(run.points.assign(backbone=name) for name in others)])
    return render(worded(run.summary | {"results": run.summary["results"] + results}), points, None)


def test_the_slider_moves_the_list_and_plots_are_saved(browser, run):
    browser.open(run.report().decode())
    saved, example = assert_plots_work(browser), run.summary["example"]
    assert list(saved) == ["frontier", "close-up", "sensitivity", "heat-map", "split"]
    assert "kg CO2e per purchase" in saved["frontier"]["text"]
    lists = {step["setting"]: [example["items"][at]["title"] for at in step["list"]] for step in example["steps"]}
    chosen = lists[run.summary["decision"]["setting"]]
    assert browser.evaluate("slidLists()") == [chosen, lists[0], lists[max(lists)], chosen]
    assert lists[0] != chosen != lists[max(lists)]


@pytest.mark.parametrize(("kind", "width"), [("search", PHONE), ("study", DESKTOP)])
def test_names_in_plots_and_their_values_stay_text(browser, run, healthy, kind, width):
    parts = finetuned(run) if kind == "search" else (*two_catalogs(run, healthy, HOSTILE), None)
    browser.open(render(*parts), width)
    labels = browser.evaluate("all('.plot text').map(text => text.textContent)")
    assert terms.clipped(HOSTILE, 40).replace(" ", "") in [label.replace(" ", "") for label in labels]
    assert {"trials", "trials-2", "back-test"} <= set(assert_plots_work(browser)) or kind == "study"
    browser.evaluate("all('figure summary').forEach(summary => summary.click()); frame()")
    assert any(terms.clipped(HOSTILE, 40) in cell for row in browser.evaluate("valuesOf('heat-map')") for cell in row)


def test_on_a_phone_labels_stay_apart_and_the_slider_can_be_held(browser, run):
    browser.open(crowded(run), PHONE)
    assert browser.evaluate("spoiledLabels()") == []
    assert browser.evaluate("widerThanTheScreen()") == []
    assert browser.evaluate("document.querySelector('input[type=range]').clientWidth") > PHONE / 2


def test_a_swipe_over_a_plot_scrolls_the_page_and_a_mouse_still_zooms(browser, run):
    browser.open(run.report().decode(), PHONE)
    view = "[scrollY, document.getElementById('frontier').layout.yaxis.range]"
    x, y = browser.evaluate("middleOf('#frontier .nsewdrag')")
    top, whole = browser.evaluate(view)
    browser.drag(x, y, 10, -80, by="mouse")
    assert (zoomed := browser.evaluate(view)[1]) != whole
    browser.drag(x, y, 10, -80, by="touch")
    scrolled, after = browser.evaluate(view)
    assert after == zoomed
    assert scrolled > top


def test_after_back_a_picker_names_the_plot_that_is_shown(browser, run):
    browser.open(run.report().decode())
    browser.evaluate("document.getElementById('sensitivity-view').focus()")
    browser.press(*DOWN)
    assert browser.evaluate("document.activeElement.selectedIndex") == 1
    browser.leave_and_come_back()
    assert browser.evaluate("pickersThatNameAnotherPlot()") == []


def test_a_plots_values_can_be_had_by_keyboard_with_settings_spelled_as_in_the_table(browser, run):
    row, tiny = run.summary["decision"], 1e-4
    summary = run.summary | {"decision": row | {"setting": row["setting"] * tiny}}
    browser.open(render(worded(summary), run.points.assign(setting=run.points["setting"] * tiny), None))
    setting = terms.exact(row["setting"] * tiny)
    assert setting.startswith("0.0000")
    browser.evaluate("document.getElementById('close-up-save').focus()")
    browser.press(*TAB)
    browser.press(*ENTER)
    browser.settle()
    point = [setting, terms.signed(row["bought_kg_change"]), terms.signed(row["ndcg_change"])]
    assert [f"popularity, {row['method']}", *point] in browser.evaluate("valuesOf('close-up')")
    browser.evaluate("Plotly.Fx.hover('close-up', [{curveNumber: 0, pointNumber: 1}]); frame()")
    hovered = browser.evaluate("document.querySelector('#close-up .hovertext').textContent")
    assert re.match(r"popularity, \w+ at 0\.0000\d+", hovered)


def test_a_printed_wide_table_keeps_its_numbers_whole(browser, run, healthy):
    more = {f"nutrient{number}": "lower" for number in range(6)}

    def widened(row):
        return row | {key.replace("fat", name): row[key] for name in more for key in row if key.startswith("fat")}

    summary = healthy.summary | {"indicators": healthy.summary["indicators"] | more}
    summary |= {name: list(map(widened, summary[name])) for name in ("results", "user_groups")}
    points = pd.DataFrame(widened(healthy.points.to_dict("series")))
    browser.open(render(worded(summary | {"decision": widened(summary["decision"])}), points, None))
    browser.send("Emulation.setEmulatedMedia", media="print")
    broken = browser.evaluate("brokenNumbers()")
    browser.send("Emulation.setEmulatedMedia", media="")
    assert browser.evaluate("Math.max(...all('tr').map(row => row.cells.length))") == 24
    assert broken == []
