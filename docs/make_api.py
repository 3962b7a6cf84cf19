"""Writes docs/api.md from the docstrings of all that `skewtune` exports: python docs/make_api.py"""

import inspect
import re
from pathlib import Path

import skewtune

SECTIONS = {
    "Studies": ["Study", "SkewTuneClassifier", "Progress", "local_ray"],
    "Delivered models": ["load_model", "Model", "evaluate", "refit"],
    "Estimators and samplers": [
        *("SCLClassifier", "DFSVMClassifier", "FuzzySVMClassifier"),
        *("CentreDistanceOverSampler", "SOMO", "GANOverSampler"),
    ],
    "Your own models": [
        *("EstimatorTrainable", "register", "Trainable", "Range", "Choice", "Dataset"),
        *("Member", "TrainingSet", "Scorer", "Storable", "Training"),
    ],
    "Your own scheduler": ["Scheduler", "Report"],
    "Your own Tuner": [
        *("tune_function", "SCLTrainable", "DFSVMTrainable", "RandomSearch", "GridSearch"),
        *("GeneticSearch", "TPESearch", "GPSearch", "TransferSearch", "Experience"),
    ],
    "Errors and warnings": [
        *("InputError", "NotApplicableError", "DataWarning", "LeakageWarning"),
        *("IgnoredColumnWarning", "UnusualValueWarning"),
    ],
}


def page() -> str:
    lines = ["# API", "", "Made from the docstrings by `python docs/make_api.py`.", ""]
    lines += ["In the examples, `np` is NumPy, and the names below come from `skewtune`.", ""]
    for section, names in SECTIONS.items():
        links = ", ".join(f"[{name}](#{name.lower()})" for name in names)
        lines.append(f"- **{section}:** {links}")
    for section, names in SECTIONS.items():
        lines += ["", f"## {section}"]
        for name in names:
            lines += ["", f"### {name}", "", _entry(getattr(skewtune, name))]
            if name == "Trainable":
                for ability in skewtune.Trainable.__bases__[:-1]:
                    lines += ["", f"#### {ability.__name__}", "", _entry(ability)]
    return "\n".join(lines) + "\n"


def _entry(thing: object) -> str:
    summary, _, rest = inspect.getdoc(thing).partition("\n\n")
    rest = re.sub(r" *# doctest: .*", "", rest)
    parts = [summary, f"```text\n{rest}\n```"] if rest else [summary]
    if methods := [
        _method(name, one) for name, one in vars(thing).items() if _is_method(name, one)
    ]:
        parts.append("\n".join(["| method | |", "| --- | --- |", *methods]))
    return "\n\n".join(parts)


def _is_method(name: str, member: object) -> bool:
    is_function = inspect.isfunction(member) or isinstance(member, classmethod)
    is_ours = is_function and member.__module__.startswith("skewtune")
    return is_ours and not name.startswith("_") and bool(member.__doc__)


def _method(name: str, member: object) -> str:
    function = getattr(member, "__func__", member)
    _, *parameters = inspect.signature(function).parameters.values()
    plain = [str(one.replace(annotation=inspect.Parameter.empty)) for one in parameters]
    text = re.split(r"\n\n\w+\n-{3,}", inspect.getdoc(function))[0]
    return f"| `{name}({', '.join(plain)})` | {' '.join(text.split())} |"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(page(), encoding="utf-8")
