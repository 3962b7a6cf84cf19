"""The settings `loss` and `loss.NAME`, of SCL and DFSVM. Importing this does not need torch."""

from collections.abc import Callable, Mapping
from typing import Any

from skewtune.errors import InputError

PARAMETER_PREFIX = "loss."

LossSetting = str | Callable[..., Any]  # a built-in loss's name, `module:function`, or a function
LossParameters = dict[str, Any] | None


class BuiltInLosses:
    """Annotates a `LossSetting` with the names that it may have, for pydantic to enforce."""

    def __init__(self, *names: str) -> None:
        self._names = names

    def __get_pydantic_core_schema__(self, source: type, handler: Callable[[type], Any]) -> Any:
        from pydantic_core import core_schema

        return core_schema.no_info_plain_validator_function(self._validate)

    def _validate(self, loss: Any) -> LossSetting:
        if not (is_custom_loss(loss) or loss in self._names):
            raise InputError(
                f"loss should be {', '.join(map(repr, self._names))} or module:function; "
                f"got {loss!r}"
            )
        return loss


def is_custom_loss(loss: Any) -> bool:
    return callable(loss) or (isinstance(loss, str) and ":" in loss)


def check_loss_takes_parameters(loss: LossSetting, parameters: LossParameters) -> None:
    if parameters and not is_custom_loss(loss):
        raise InputError(
            f"{PARAMETER_PREFIX}{min(parameters)} is set, but the loss {loss!r} has no parameters; "
            "set loss=module:function too"
        )


def group_loss_parameters(config: Mapping[str, Any]) -> dict[str, Any]:
    """Return a trial's `config` with each `loss.NAME` moved into `loss_parameters`."""
    grouped: dict[str, Any] = {}
    for name, value in config.items():
        if name == "loss" and str(value).startswith("__main__:"):
            raise InputError(
                f"a study's workers import its loss, so it must be in a module; got loss={value}. "
                "Move the function to a file on PYTHONPATH"
            )
        if name.startswith(PARAMETER_PREFIX):
            grouped.setdefault("loss_parameters", {})[name.removeprefix(PARAMETER_PREFIX)] = value
        elif name == "loss_parameters":
            raise InputError(f"set a loss's parameters as loss.NAME; got {name}={value!r}")
        else:
            grouped[name] = value
    return grouped
