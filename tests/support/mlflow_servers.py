"""A real MLflow server on loopback, a proxy that injects faults, and MLflow's admin commands."""

import os
import socket
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import alembic.command
from mlflow.store.db.utils import _get_alembic_config
from processes import find_free_port, start_module, wait_until


def is_listening(port):
    with socket.socket() as connection:
        return connection.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def run_mlflow_server(backend_uri, directory):
    """Yield the address of a server that stores its artifacts in `directory / "artifacts"`."""
    port, log_file = find_free_port(), directory / "log"
    arguments = ["server", "--host", "127.0.0.1", "--port", port, "--workers", 1]
    arguments += ["--backend-store-uri", backend_uri]
    arguments += ["--artifacts-destination", directory / "artifacts"]
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with log_file.open("w") as log:
        options = {"cwd": directory, "env": environment, "stdout": log, "stderr": log}
        with start_module("mlflow", *arguments, **options) as process:
            wait_until(lambda: process.poll() is not None or is_listening(port))
            assert process.poll() is None, log_file.read_text()
            yield f"http://127.0.0.1:{port}"


class Response(NamedTuple):
    status: int
    body: bytes = b""
    headers: tuple[tuple[str, str], ...] = ()


@contextmanager
def run_proxy(upstream_address, intercept):
    """Yield the address of a reverse proxy.

    `intercept(request, forward)` returns each `Response`. `forward()` gets the upstream server's.
    """

    class Handler(BaseHTTPRequestHandler):
        def handle_request(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            # `requests` sends an empty file as chunked, so the body is the terminating chunk.
            if self.headers.get("Transfer-Encoding") == "chunked":
                body = self.rfile.readline() + self.rfile.readline()

            def forward():
                with closing(HTTPConnection(upstream_address.removeprefix("http://"))) as upstream:
                    upstream.request(self.command, self.path, body, dict(self.headers))
                    response = upstream.getresponse()
                    return Response(response.status, response.read())

            response = intercept(self, forward)
            self.send_response(response.status)
            for name, value in (*response.headers, ("Content-Length", len(response.body))):
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(response.body)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = handle_request

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def downgrade_schema(uri):
    """Undo MLflow's last two migrations, which gives the database of an earlier version."""
    alembic.command.downgrade(_get_alembic_config(uri), "-2")


def purge_deleted_runs(uri, tracking_uri=None):
    command = [sys.executable, "-m", "mlflow", "gc", "--backend-store-uri", uri]
    subprocess.run([*command, "--tracking-uri", tracking_uri or uri], check=True)
