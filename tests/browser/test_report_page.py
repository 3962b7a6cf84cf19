import numpy as np
import pytest
from study_databases import write_study

from skewtune.reporting import outputs

pytestmark = pytest.mark.browser

MARKUP = "<img src=x onerror=alert(1)>"
STUDIES = {
    "markup for names": {"datasets": [MARKUP], "labels": ("$", MARKUP), "name": MARKUP},
    "searchers": {"datasets": ["d"], "searchers": ["tpe", "grid", "random", "ga"], "seeds": 3},
    "which tau": {"datasets": [f"dataset-{index}" for index in range(12)], "seeds": 3},
    "large": {
        "datasets": [f"dataset-{index}" for index in range(24)],
        "models": [f"borderline-smote+{index}" for index in range(50)],
    },
}
TITLES = {
    "markup for names": f"scl tuned by tpe on {MARKUP}",
    "searchers": "tpe, grid, random and ga as searchers for scl on d",
    "which tau": "scl tuned by tpe on 12 datasets",
    "large": "50 models compared on 24 datasets",
}


@pytest.mark.parametrize("name", STUDIES)
def test_a_report_opens_by_itself_and_fits_the_window(name, page, tmp_path):
    rng = np.random.default_rng(0)
    n_trials = 2 if name == "large" else 8
    scores = lambda key: rng.uniform(0.6, 1), lambda key: rng.uniform(0.6, 1, n_trials)
    folder = write_study(tmp_path / "study", *scores, **STUDIES[name])
    outputs.write_outputs(folder)
    complaints, requests = [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.on("request", lambda request: requests.append(request.url))

    page.goto(folder.report_file.as_uri())
    if name == "which tau":
        picture = page.get_by_alt_text("parameter tau by dataset").bounding_box()
        assert picture["y"] + picture["height"] < page.viewport_size["height"]
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")

    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [folder.report_file.as_uri()]
    assert page.inner_text("h1") == TITLES[name]
    assert page.inner_text("#answer").startswith("On ")
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
    assert len(widths) >= 3 and all(widths)
    too_wide = (
        "all => all.filter(box => box.scrollWidth > box.clientWidth).map(box => box.innerText)"
    )
    for width in (400, 1024, 1440):
        page.set_viewport_size({"width": width, "height": 1000})
        assert page.locator("html, .scroll").evaluate_all(too_wide) == [], width
    page.set_viewport_size({"width": 400, "height": 1000})
    # So a figure's text is shown at over half its size.
    page.wait_for_function("() => [...document.images].every(image => image.naturalWidth < 700)")
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = false)")


@pytest.mark.parametrize("labels", [("no", "yes"), ("ash", "oak", "yew")])
def test_the_first_screen_says_what_is_found_and_missed(labels, page, tmp_path):
    folder = write_study(tmp_path / "study", lambda key: 0.8, labels=labels, datasets=["d"])
    outputs.write_outputs(folder)
    page.goto(folder.report_file.as_uri())
    assert page.inner_text(".headline").startswith("Of every 1,000 rows")
    for width, height in ((1366, 660), (390, 660)):  # a laptop and a phone
        page.set_viewport_size({"width": width, "height": height})
        glance = page.locator("#glance").bounding_box()
        assert glance["y"] + glance["height"] < height
        assert page.evaluate("document.documentElement.scrollWidth") == width
        found, missed = (bar.bounding_box() for bar in page.locator(".found i").all()[:2])
        assert found["width"] / missed["width"] == pytest.approx(8 / (len(labels) - 1), rel=0.02)
