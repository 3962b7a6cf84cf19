"""URLs of MLflow's pages, relative to the server's root."""

HOST = "127.0.0.1"  # of the server that `skewtune ui` starts
TABLE_VIEW = "methods"
# A view's key is its kind, then any suffix. These kinds open on the page of charts.
CHART_KINDS = CURVES, PARAMETER, IMBALANCE = "curves", "trials", "imbalance"
# Without it MLflow shows its pages for language models, which list no runs.
WORKFLOW = "workflowType=machine_learning"


def build_view_url(experiment: str, view: str = TABLE_VIEW) -> str:
    """A view that is stored with the experiment."""
    page = f"#/experiments/{experiment}/runs?{WORKFLOW}&viewStateShareKey={view}"
    return f"{page}&compareRunsMode=CHART" if view.startswith(CHART_KINDS) else page


def build_run_url(experiment: str, run: str) -> str:
    return f"#/experiments/{experiment}/runs/{run}?{WORKFLOW}"


def build_artifact_url(experiment: str, run: str, name: str) -> str:
    return f"#/experiments/{experiment}/runs/{run}/artifacts/{name}?{WORKFLOW}"


def build_model_url(experiment: str, model_id: str | None = None) -> str:
    """A logged model or, without `model_id`, the list of them."""
    suffix = f"/{model_id}" if model_id else ""
    return f"#/experiments/{experiment}/models{suffix}?{WORKFLOW}"
