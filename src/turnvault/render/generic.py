"""Any answer, going by its shape: fields for a struct, and a table for a list of them."""

from typing import Any

import msgspec

from turnvault.render.page import Page
from turnvault.render.tables import Column
from turnvault.render.values import by_name, label

_FOR_PROGRAMS = ("session_ref", "dry_run")
_IDS = ("session_id", "commit")


def anything(page: Page, data: object, omit: tuple[str, ...] = ()) -> None:
    value = msgspec.to_builtins(data)
    if isinstance(value, dict):
        _struct(page, {key: item for key, item in value.items() if key not in (*omit, *_FOR_PROGRAMS)})
    elif _is_rows(value):
        keys = dict.fromkeys(key for row in value for key in row if key not in (*omit, *_FOR_PROGRAMS))
        page.table(*(_column(page, key, [row.get(key) for row in value]) for key in keys))
    elif isinstance(value, list | tuple):
        for item in value or ["None."]:
            page.text(by_name("", item))
    else:
        page.text(by_name("", value))


def _struct(page: Page, fields: dict[str, Any]) -> None:
    sections = {key: value for key, value in fields.items() if _needs_section(value)}
    page.fields((label(key), by_name(key, value)) for key, value in fields.items() if key not in sections)
    for key, value in sections.items():
        page.heading(label(key))
        anything(page, value)


def _column(page: Page, key: str, values: list[Any]) -> Column:
    cells = [page.short_id(value) if key in _IDS and value else by_name(key, value) for value in values]
    is_number = all(type(value) in (int, float, type(None)) for value in values)
    return Column(label(key), cells, right=is_number)


def _is_rows(value: Any) -> bool:
    return isinstance(value, list | tuple) and bool(value) and all(isinstance(row, dict) for row in value)


def _needs_section(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return _is_rows(value) or any(isinstance(item, str) and (" " in item or "/" in item) for item in value)
    return isinstance(value, dict) and bool(value)
