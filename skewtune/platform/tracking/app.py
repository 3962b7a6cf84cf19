"""MLflow's server for one study, with a script that keeps its stored views open.

Usage: python -m skewtune.platform.tracking.app DIRECTORY PORT
"""

import json
import sys
from importlib.resources import files
from pathlib import Path

import uvicorn
from flask import request
from mlflow.server import app as flask_app
from mlflow.server.fastapi_app import create_fastapi_app
from mlflow.server.handlers import initialize_backend_stores

from skewtune.platform.tracking.addresses import CHART_KINDS, HOST
from skewtune.platform.tracking.process import build_local_uri
from skewtune.storage.directory import StudyDirectory


def main() -> None:
    directory, port = StudyDirectory(Path(sys.argv[1])), int(sys.argv[2])
    uri = build_local_uri(directory)
    initialize_backend_stores(uri, uri, (directory.path / "artifacts").as_uri())
    page = build_index_page()
    flask_app.before_request(lambda: page if request.path == "/" else None)
    uvicorn.run(create_fastapi_app(flask_app), host=HOST, port=port, log_level="warning")


def build_index_page() -> str:
    """The script runs before MLflow's, which is deferred."""
    page = Path(str(flask_app.static_folder), "index.html").read_text("utf-8")
    script = (files(__package__) / "keep_views.js").read_text("utf-8")
    call = f"keepViewsOpen({json.dumps(CHART_KINDS)});"
    return page.replace("</head>", f"<script>{script}{call}</script></head>")


if __name__ == "__main__":
    main()
