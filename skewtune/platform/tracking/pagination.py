"""Reads every page of an MLflow search. A single call returns at most 1,000 results."""

from collections.abc import Callable, Iterator
from itertools import chain

from mlflow.store.entities import PagedList

PAGE_SIZE = 1000


def iterate_pages[T](search: Callable[..., PagedList[T]]) -> Iterator[list[T]]:
    """Yield the non-empty pages of `search`, which takes `max_results` and `page_token`."""
    page_token = None
    while True:
        page = search(max_results=PAGE_SIZE, page_token=page_token)
        if page:
            yield page
        if not (page_token := page.token):
            return


def iterate_results[T](search: Callable[..., PagedList[T]]) -> Iterator[T]:
    return chain.from_iterable(iterate_pages(search))
