"""Validates hyper-parameters against the annotations of their settings dataclass."""

from collections.abc import Mapping
from dataclasses import fields
from functools import cache
from typing import Any

from pydantic import TypeAdapter, ValidationError

from skewtune.errors import convert_validation_error, make_unknown_name_error


def validate_settings[Settings](
    settings_type: type[Settings], values: Mapping[str, Any]
) -> Settings:
    if unknown_names := values.keys() - _list_field_names(settings_type):
        raise make_unknown_name_error(
            "parameter", min(unknown_names), _list_field_names(settings_type)
        )
    try:
        return _get_adapter(settings_type).validate_python(values)
    except ValidationError as error:
        raise convert_validation_error(error, _list_field_names(settings_type)) from None


def extract_settings[Settings](settings_type: type[Settings], estimator: object) -> Settings:
    return validate_settings(
        settings_type, {name: getattr(estimator, name) for name in _list_field_names(settings_type)}
    )


def _list_field_names(settings_type: Any) -> list[str]:
    return [field.name for field in fields(settings_type)]


_get_adapter: Any = cache(TypeAdapter)
