"""JSON to dataclasses, checked against their annotations.

pydantic does this too, but ``predict`` would take twice as long to start, and must run without it.
"""

import dataclasses
import types
import typing
from typing import Any, TypeVar

Kind = TypeVar("Kind")


def from_json(kind: type[Kind], value: Any) -> Kind:
    """Build a dataclass from parsed JSON. Keys that it has no field for are passed over.

    >>> @dataclasses.dataclass
    ... class Square:
    ...     sides: list[int]
    >>> from_json(Square, {"sides": [2, "x"]})
    Traceback (most recent call last):
    ValueError: an item of sides is 'x'
    """
    return typing.cast(Kind, _checked(kind, value, "its content"))


def _checked(kind: Any, value: Any, name: str) -> Any:
    outer, inner = typing.get_origin(kind) or kind, typing.get_args(kind)
    if outer is Any:
        return value
    if outer in (types.UnionType, typing.Union):  # only ever ``X | None``
        return None if value is None else _checked(inner[0], value, name)
    is_record = dataclasses.is_dataclass(kind)
    wanted: Any = dict if is_record else (int, float) if kind is float else outer
    if not issubclass(type(value), wanted):
        raise ValueError(f"{name} is {value!r:.40}")
    if is_record:
        fields = [field for field in dataclasses.fields(kind) if field.name in value]
        return outer(**{f.name: _checked(f.type, value[f.name], f.name) for f in fields})
    if outer is list:
        return [_checked(inner[0], item, f"an item of {name}") for item in value]
    if outer is dict:
        return {key: _checked(inner[1], item, key) for key, item in value.items()}
    return value
