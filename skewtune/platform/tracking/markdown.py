"""The Markdown of an experiment's or a run's description."""

import re

DESCRIPTION_SEPARATOR = "[//]: # (skewtune rewrites what is above this line)"


def merge_description(markdown: str, stored: str) -> str:
    """Replace the text of `stored` above the separator, and keep the user's text below it."""
    user_text = stored.rpartition(DESCRIPTION_SEPARATOR)[2].strip()
    return f"{markdown}\n\n{DESCRIPTION_SEPARATOR}\n\n{user_text}"


def format_link(text: str, url: str) -> str:
    return f"[{escape_markdown(text)}]({url})"


def escape_markdown(text: str) -> str:
    """Escape user-supplied text, so that it is not parsed as Markdown or HTML."""
    return re.sub(r"[\\`*_\[\]<>&#|~!@]|:(?=//)", lambda match: f"&#{ord(match[0])};", text)
