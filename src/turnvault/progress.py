"""Lets long work report how far it is without knowing who, if anyone, is watching."""

from collections.abc import Callable
from contextvars import ContextVar

listener: ContextVar[Callable[[str, int, int], None] | None] = ContextVar("listener", default=None)


def report(task: str, done: int, total: int) -> None:
    if notify := listener.get():
        notify(task, done, total)
