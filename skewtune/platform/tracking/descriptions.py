"""The descriptions of a study's experiment and runs, which link its pages to each other."""

from collections.abc import Iterable, Mapping, Sequence

from skewtune.platform.tracking.addresses import build_run_url, build_view_url
from skewtune.platform.tracking.layout import TrackedSelection
from skewtune.platform.tracking.markdown import escape_markdown, format_link
from skewtune.platform.tracking.run_builder import make_search_key, make_trial_key
from skewtune.platform.tracking.runs import RunWriter
from skewtune.platform.tracking.views import MAX_DATASETS, View
from skewtune.results.formatting import format_config, format_metric_name
from skewtune.results.methods import to_metric_value
from skewtune.storage.records import FINAL
from skewtune.storage.spec import StudySpec

# A run's description is a tag, which has at most 5,000 characters.
MAX_LINKED_SEARCHES, MAX_CONFIG_LENGTH = 12, 80


class Descriptions:
    """Formats them in Markdown."""

    def __init__(self, experiment: str, spec: StudySpec, runs: RunWriter) -> None:
        self._experiment, self._spec, self._runs = experiment, spec, runs

    def format_experiment(
        self, answer: str, views: Sequence[View], pages: Mapping[str, str]
    ) -> str:
        """`pages` has further URLs by title. Links come first, since MLflow folds all the rest."""
        links = [format_link(title, url) for title, url in pages.items()]
        by_title: dict[str, list[str]] = {}
        for view in views:
            url = build_view_url(self._experiment, view.key)
            if view.dataset:
                by_title.setdefault(view.title, []).append(format_link(view.dataset, url))
            else:
                links.append(format_link(view.title, url))
        links += [
            f"{escape_markdown(title)} on {', '.join(urls)}" for title, urls in by_title.items()
        ]
        paragraphs = [("Replayed: " if self._spec.replay else "") + " · ".join(links)]
        paragraphs += map(escape_markdown, answer.splitlines())
        if len(self._spec.datasets) > MAX_DATASETS:
            paragraphs.append("For another dataset, change the name in a view's filter.")
        paragraphs.append("A method's Duration is the mean compute of one of its searches.")
        if self._spec.description:
            paragraphs.append(escape_markdown(self._spec.description[:1000]))
        return "\n\n".join(paragraphs)

    def format_best_trials(self, selections: Iterable[TrackedSelection]) -> str | None:
        """A link to each selection's best trial, the final model's first. None without any."""
        ordered = sorted(selections, key=lambda selection: selection.entry.key.fold != FINAL)
        lines = list(filter(None, map(self._format_best_trial, ordered)))
        if len(lines) > MAX_LINKED_SEARCHES:
            lines[MAX_LINKED_SEARCHES:] = ["Each child run links to its own best trial."]
        return "\n\n".join(lines) or None

    def _format_best_trial(self, selection: TrackedSelection) -> str | None:
        (_, key, result), metric = selection.entry, self._spec.objective
        if not result or result.best.get("score") is None:
            return None
        best = result.best
        search = next((one for one in selection.searches if one.family == best["family"]), None)
        # A large study has no trial runs, and a user may have deleted either run.
        run_id = search and (
            self._runs.get_run_id(make_trial_key(search.id, best["trial"]))
            or self._runs.get_run_id(make_search_key(search.id))
        )
        if not run_id:
            return None
        link = format_link(f"trial {best['trial']}", build_run_url(self._experiment, run_id))
        split = "all rows" if key.fold == FINAL else f"fold {key.fold}"
        details = (
            f"{format_metric_name(metric)} {to_metric_value(metric, best['score']):.3f}, "
            f"{format_config(best['config'])[:MAX_CONFIG_LENGTH]}"
        )
        return f"Best with seed {key.seed} on {split}: {link} ({escape_markdown(details)})"
