"""Reads the fields of a JSON object. One that is missing, or of another type, is empty."""

from typing import Any, TypeVar

Fields = dict[str, Any]
T = TypeVar("T")


def typed(fields: Fields, key: str, kind: type[T]) -> T:
    value = fields.get(key)
    return value if type(value) is kind else kind()


def count(fields: Fields, key: str) -> int:
    return max(typed(fields, key, int), 0)


def objects(fields: Fields, key: str) -> list[Fields]:
    return [item if type(item) is dict else {} for item in typed(fields, key, list)]
