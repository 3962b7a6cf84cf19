"""Removes credentials from URIs before they are stored or printed."""

import re

# A password may contain a slash, unless it starts like a port followed by a path.
_USER_AND_PASSWORD = re.compile(r"(?<=://)[^/\s:\[]*:(?!\d*/)\S*@")
# Over HTTP a lone user name is a token.
_TOKEN = re.compile(r"(?:(?<=http://)|(?<=https://))[^/\s]+@")
# The whole query is removed, since a signature spans several of its fields.
_SECRET_QUERY = re.compile(
    r"(://[^\s?]*)\?(?=[^\s'\"]*(?:pass|pwd|secret|token|key|sig|credential|auth))[^\s'\"]*",
    re.IGNORECASE,
)


def remove_secrets(text: str) -> str:
    text = _TOKEN.sub("", _USER_AND_PASSWORD.sub("", text))
    return _SECRET_QUERY.sub(r"\1", text)


def has_secret(text: str | None) -> bool:
    return text is not None and remove_secrets(text) != text
