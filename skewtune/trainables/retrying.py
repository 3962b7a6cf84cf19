"""Retries a failed batch in halves, to recover from low memory or isolate one failing item."""

from collections.abc import Callable, Iterable


def split_in_half[Item](items: list[Item]) -> tuple[list[Item], list[Item]]:
    middle = len(items) // 2
    return items[:middle], items[middle:]


def retry_in_halves[Item](
    items: list[Item],
    process: Callable[[list[Item]], None],
    on_failure: Callable[[Item, Exception], None],
    split: Callable[[list[Item]], Iterable[list[Item]]] = split_in_half,
) -> None:
    """Process all items, or on an exception each half. Call `on_failure` for a single item."""
    try:
        process(items)
        return
    except Exception as error:
        if len(items) == 1:
            on_failure(items[0], error)
            return
    # Outside the `except` block the failed stack's memory has been freed.
    for half in split(items):
        retry_in_halves(half, process, on_failure, split)
