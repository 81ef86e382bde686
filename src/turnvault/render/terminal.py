"""Printing a command's answer, or its failure, for a person."""

import io
import sys
from collections.abc import Callable
from typing import Any, TextIO

from turnvault.commands.answer import Answer
from turnvault.render import finding, generic, reading, spending
from turnvault.render.page import Page

_VIEWS: dict[str, Callable[[Page, Any], None]] = {
    "list": finding.sessions,
    "projects": finding.projects,
    "recall": finding.hits,
    "search": finding.matches,
    "subagents": finding.subagents,
    "show": reading.conversation,
    "summary": reading.summary,
    "shape": reading.shape,
    "tools": reading.tools,
    "files": reading.files,
    "messages": reading.messages,
    "slice": reading.entries,
    "tokens": spending.tokens,
    "usage": spending.usage,
}


def print_answer(name: str, answer: Answer[Any], as_csv: bool = False) -> None:
    page, aside, meta = _page(sys.stdout), _page(sys.stderr), answer.meta
    if as_csv:
        spending.write_csv(sys.stdout, answer.data)
    else:
        _VIEWS.get(name, generic.anything)(page, answer.data)
        if getattr(answer.data, "dry_run", False):
            page.gap()
            page.note("Dry run: nothing was changed.")
    sys.stdout.flush()
    if meta.has_more and name != "show":  # which gives the very command for the rest
        footer = aside if as_csv else page
        footer.gap()
        footer.note(f"{meta.returned:,} of {meta.total:,}, use --offset for more.")
        sys.stdout.flush()
    for warning in meta.warnings:
        aside.text(warning, lead=("warning: ", "yellow"))


def print_error(message: str) -> None:
    _page(sys.stderr).text(message, lead=("error: ", "bold red"))


def _page(stream: TextIO) -> Page:
    if isinstance(stream, io.TextIOWrapper):  # its encoding may be a narrow one, as in a pipe on Windows
        stream.reconfigure(errors="replace")
    return Page(stream)
