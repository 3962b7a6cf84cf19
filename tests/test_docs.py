"""The manual's examples run, and its links and source paths exist."""

import inspect
import re
import runpy
import shlex
from decimal import Decimal
from pathlib import Path

import pandas as pd
import pytest
import yaml
from sklearn.metrics import balanced_accuracy_score

import skewtune
from skewtune.cli.arguments import build_parser
from skewtune.cli.main import main
from skewtune.storage.spec import StudySpec
from skewtune.trainables.registry import TRAINABLES

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
NUMBER = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")
# Floating-point rounding differs between machines, which can move a row across a threshold.
RELATIVE_TOLERANCE = 0.005


def read_code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def lines_match(expected, actual):
    """Whether the words are equal, and the numbers are equal within a tolerance.

    The tolerance is RELATIVE_TOLERANCE, or one unit of the last digit if that is larger.
    """
    if NUMBER.split(expected) != NUMBER.split(actual):
        return False
    for expected_number, actual_number in zip(
        NUMBER.findall(expected), NUMBER.findall(actual), strict=True
    ):
        value = Decimal(expected_number.replace(",", ""))
        last_digit_unit = Decimal(1).scaleb(value.as_tuple().exponent)
        difference = abs(Decimal(actual_number.replace(",", "")) - value)
        if difference > max(last_digit_unit, RELATIVE_TOLERANCE * float(value)):
            return False
    return True


def list_anchors(page):
    """The anchors that GitHub generates for the page's headings."""
    text = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.DOTALL | re.MULTILINE)
    headings = re.findall(r"^#+ (.+)", text, re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.slow
def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(TRAINABLES, "lda", None)  # unregisters the example's at teardown
    names = {}
    with skewtune.local_ray(num_cpus=2):  # workers import from the working directory
        for code in read_code_blocks(ROOT / "docs/python.md", "python"):
            if file := re.match(r"# (\w+\.py)\n", code):
                Path(file[1]).write_text(code)
            else:
                exec(code, names)
    assert len(names["results"]) == 6


@pytest.mark.slow
def test_the_custom_loss_page_leads_to_a_paired_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    small_budget = shlex.split("--trials 2 --set steps=5 --protocol holdout")
    small_study = {"trials": 2, "set": {"steps": 5}, "folds": 2, "inner_folds": 2, "seeds": 1}
    small_study["explain"] = False
    for language, text in read_code_blocks(ROOT / "docs/custom-loss.md", "(python|sh|yaml)"):
        if file := re.match(r"# (\w+\.py)\n", text):
            Path(file[1]).write_text(text)
        elif language == "python":
            exec(text, {})
        elif language == "yaml":
            Path("ablation.yaml").write_text(yaml.safe_dump(yaml.safe_load(text) | small_study))
        else:
            words = shlex.split(text.splitlines()[-1])[1:]
            options = small_budget if words[0] == "tune" else []
            assert main([*words, *options, "--workers", "0"]) == 0
    assert "one value for each of 6 datasets" in Path("studies/ablation/report.html").read_text()
    trials = pd.read_csv("studies/ablation/trials.csv")
    by_model = trials.pivot(index=["dataset", "fold", "trial"], columns="model")
    for name in ("tau", "noise", "corruption", "scaling"):
        assert by_model[name]["margin"].equals(by_model[name]["built-in"])
    assert by_model["loss.margin"]["margin"].nunique() == len(by_model)


def test_the_comparison_methods_example_fits_its_model():
    (code,) = read_code_blocks(ROOT / "docs/comparison-methods.md", "python")
    names = {}
    exec(code, names)
    model, x, y = names["model"], names["X"], names["y"]
    assert model[-1].converged_
    assert balanced_accuracy_score(y, model.predict(x)) > 0.9
    assert (model.predict_proba(x).argmax(axis=1) == model.predict(x)).all()


def test_the_api_page_is_current_and_every_export_has_an_example():
    maker = runpy.run_path(str(ROOT / "docs/make_api.py"))
    assert (ROOT / "docs/api.md").read_text("utf-8") == maker["page"](), "run docs/make_api.py"
    listed = [name for names in maker["SECTIONS"].values() for name in names]
    assert sorted(listed) == sorted(skewtune.__all__)
    assert [name for name in listed if ">>>" not in getattr(skewtune, name).__doc__] == []


def test_a_study_takes_every_key_of_a_study_file_as_a_keyword():
    keywords = inspect.signature(skewtune.Study).parameters
    internal_keys = {"metric_object", "metric_mode", "refit"}
    assert keywords.keys() - {"workers"} == StudySpec.model_fields.keys() - internal_keys
    assert [name for name in keywords if name not in skewtune.Study.__doc__] == []


@pytest.mark.slow
def test_getting_started_runs(skewtune, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = ROOT / "docs/getting-started.md"
    exec(*read_code_blocks(page, "python"))
    for line in "".join(read_code_blocks(page, "sh")).splitlines():
        skewtune(*shlex.split(line)[1:])
    # The first 19 of those tumours are malignant.
    assert pd.read_csv("predictions.csv").prediction[:19].eq("malignant").mean() > 0.8
    assert len(pd.read_csv("studies/tumours/trials.csv")) == 4 * 12


@pytest.mark.slow
def test_the_walkthrough_runs_and_prints_what_it_shows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    page, names, printed = ROOT / "docs/walkthrough.md", {}, ""
    for language, text in read_code_blocks(page, "(python|sh|text)"):
        if language == "python":
            exec(text, names)
        elif language == "sh":
            assert main(shlex.split(text)[1:]) == 0
            printed = capsys.readouterr().out
        else:
            for expected in text.splitlines():
                assert any(lines_match(expected, line) for line in printed.splitlines()), printed
    predictions = pd.read_csv("predictions.csv")
    header, _, expected = re.findall(r"^\| (.*) \|$", page.read_text(), re.MULTILINE)
    patient = predictions.set_index("patient_id", drop=False).loc[expected.split()[0]]
    assert lines_match(expected, " | ".join(map(str, patient[header.split(" | ")])))
    flagged = predictions.query("prediction == 'stroke'")
    assert flagged.reason_1.str.fullmatch(r"age \d+: raises").mean() > 0.9
    assert len(pd.read_csv("studies/all/held-out-predictions.csv")) == 4981


@pytest.mark.parametrize(
    ("actual", "expected_match"),
    [
        ("Flags 98 of 1,000 rows, with ROC AUC 0.816.", True),
        ("Flags 99 of 1,000 rows, with ROC AUC 0.812.", True),
        ("Flags 96 of 1,000 rows, with ROC AUC 0.816.", False),
        ("Flags 98 of 2,000 rows, with ROC AUC 0.816.", False),
        ("Flags 98 of 1,000 rows, with ROC AUC 0.821.", False),
        ("Misses 98 of 1,000 rows, with ROC AUC 0.816.", False),
    ],
)
def test_lines_match_only_within_the_tolerance(actual, expected_match):
    assert lines_match("Flags 98 of 1,000 rows, with ROC AUC 0.816.", actual) == expected_match


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_and_study_files_are_valid(page):
    for line in "".join(read_code_blocks(page, "sh")).replace("\\\n", "").splitlines():
        words = shlex.split(line, comments=True)
        if words and words[0].endswith("skewtune"):
            assert build_parser().parse_args(words[1:]).command == words[1]
    for text in read_code_blocks(page, "yaml"):
        if "datasets" in (fields := yaml.safe_load(text)):
            assert StudySpec.parse(fields).datasets


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_anchors_and_source_paths_exist(page):
    text = page.read_text()
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in list_anchors(target)
    for path in re.findall(r"`((?:skewtune|tests|benchmarks|clusters|docs)/[\w./-]*)`", text):
        assert (ROOT / path).exists()
