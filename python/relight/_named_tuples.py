"""Gives a result's tuples the names that the model has for them."""

from collections import namedtuple
from functools import cache
from typing import Any


def with_names(value: Any, form: Any) -> Any:
    """`form` is what `relight_named_tuples` gives."""
    if form is None or value is None:
        return value
    if isinstance(value, dict):
        return {key: with_names(item, form[0]) for key, item in value.items()}
    if isinstance(value, list):
        return [with_names(item, form[0]) for item in value]
    name, fields, forms = form
    items = tuple(map(with_names, value, forms))
    return items if name is None else _make(name, tuple(fields), items)


def _make(name: str, fields: tuple[str, ...], items: tuple[Any, ...]) -> Any:
    """Pickles name this function."""
    return _class_for(name, fields)(*items)


@cache
def _class_for(name: str, fields: tuple[str, ...]) -> Any:
    base = namedtuple("Base", fields, rename=True)  # type: ignore[misc]

    # No module has the class, so a pickle could not find it.
    def reduce(self: tuple[Any, ...]) -> tuple[Any, ...]:
        return _make, (name, fields, tuple(self))

    return type(name.rpartition(".")[2], (base,), {"__slots__": (), "__reduce__": reduce})
