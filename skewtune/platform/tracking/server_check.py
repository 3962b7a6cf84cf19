"""Checks that an HTTP address responds as an MLflow server that accepts the user's credentials.

MLflow's client takes an error's status from the response body, so it reports a proxy's 401, 403 or
login page as a 500. This module reads the HTTP response itself.
"""

from http import HTTPStatus
from typing import TYPE_CHECKING

from mlflow.utils.credentials import get_default_host_creds
from mlflow.utils.rest_utils import http_request

from skewtune.errors import InputError

if TYPE_CHECKING:
    from requests import Response

ENDPOINT = "/api/2.0/mlflow/experiments/search"
AUTHENTICATION_STATUSES = (401, 403, 407, 511)
CREDENTIALS_HINT = (
    "Check MLFLOW_TRACKING_TOKEN, or MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD"
)
ADDRESS_HINT = "Check that the URI is the server's root, such as http://HOST:5000"


class RequestRejectedError(InputError):
    """A response that a retry would not change."""


def check_server(uri: str, connect_timeout: float, read_timeout: float) -> None:
    """Send one read-only request. Timeouts are in seconds.

    Raises `RequestRejectedError` for a permanent failure, and `ConnectionError` or
    `MlflowException` if the server is unavailable.
    """
    timeout = connect_timeout, read_timeout
    response = _send_request(uri, timeout, allow_redirects=False)
    # Only these redirects preserve a POST. The others make it a GET, which MLflow cannot use.
    if response.status_code in (HTTPStatus.TEMPORARY_REDIRECT, HTTPStatus.PERMANENT_REDIRECT):
        response = _send_request(uri, timeout, allow_redirects=True)
    status = response.status_code
    description = f"the server responded with HTTP {status} {response.reason}".strip()
    if status in AUTHENTICATION_STATUSES:
        raise RequestRejectedError(f"{description}. {CREDENTIALS_HINT}")
    if status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS) or status >= 500:
        raise ConnectionError(description)
    if response.is_redirect:
        location = response.headers["Location"].partition("?")[0]
        raise RequestRejectedError(
            f"{description}, a redirect to {location!r}. If that is the server, use its address. "
            f"If it is a login page: {CREDENTIALS_HINT}"
        )
    if status != HTTPStatus.OK:
        raise RequestRejectedError(f"{description}. {ADDRESS_HINT}")
    if not _is_search_result(response):
        raise RequestRejectedError(
            f"the response is not from MLflow's API, and may be a login page. {CREDENTIALS_HINT}"
        )


def _send_request(uri: str, timeout: tuple[float, float], allow_redirects: bool) -> "Response":
    """Uses the credentials, certificates and header plugins of MLflow's client."""
    return http_request(
        get_default_host_creds(uri),
        ENDPOINT,
        "POST",
        json={"max_results": 1},
        max_retries=0,
        raise_on_status=False,
        timeout=timeout,
        allow_redirects=allow_redirects,
    )


def _is_search_result(response: "Response") -> bool:
    try:
        body = response.json()
    except ValueError:
        return False
    # MLflow omits an empty list, and its permission filter can empty a page.
    return isinstance(body, dict) and ("experiments" in body or body.keys() <= {"next_page_token"})
