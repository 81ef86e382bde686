"""Small windows that ask one thing."""

from typing import ClassVar, TypeVar

from rich.console import RenderableType
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from turnvault.render.safe import plain_line
from turnvault.tui.frame import Hints
from turnvault.tui.rows import Rows, spread

T = TypeVar("T")


class Dialog(ModalScreen[T | None]):
    """Closing it without an answer gives None."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "dismiss", "Close")]

    def __init__(self, heading: str) -> None:
        super().__init__()
        self.heading = heading

    def window(self) -> Vertical:
        window = Vertical(id="window")
        window.border_title = Text(plain_line(self.heading), "bold")
        return window


class Question(Dialog[str]):
    def __init__(self, heading: str, digits_only: bool = False) -> None:
        super().__init__(heading)
        self.allowed = "[0-9]{0,18}" if digits_only else None

    def compose(self) -> ComposeResult:
        with self.window():
            yield Input(restrict=self.allowed, compact=True)

    def on_input_submitted(self, event: Input.Submitted) -> None:
        self.dismiss(event.value)


class Picker(Dialog[int]):
    """Gives the index of a choice, which is a label and a remark."""

    def __init__(self, heading: str, choices: list[tuple[str, str]], start: int = 0) -> None:
        super().__init__(heading)
        self.choices, self.start = choices, start

    def compose(self) -> ComposeResult:
        with self.window():
            yield Rows(lambda index, width: spread(*self.choices[index], width))

    def on_mount(self) -> None:
        rows = self.query_one(Rows)
        rows.styles.height = min(len(self.choices), max(self.app.size.height - 6, 1))
        rows.fill(len(self.choices), self.start)

    def on_rows_chosen(self, event: Rows.Chosen) -> None:
        self.dismiss(event.index)


class Report(Dialog[bool]):
    """Something to read and, if `verb` is given, to agree to. Only `y` agrees, so a stray Enter changes nothing."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "agree"),
        Binding("n,question_mark", "dismiss"),
        Binding("enter", "close"),
        Binding("j", "scroll(1)"),
        Binding("k", "scroll(-1)"),
    ]

    def __init__(self, heading: str, body: RenderableType, verb: str | None = None) -> None:
        super().__init__(heading)
        self.body, self.verb = body, verb

    def compose(self) -> ComposeResult:
        with self.window():
            with VerticalScroll():
                yield Static(self.body)
            yield Hints(f"y {self.verb}, n cancel" if self.verb else "esc close")

    def on_resize(self) -> None:
        self.query_one(VerticalScroll).styles.max_height = max(self.size.height - 4, 1)

    def action_agree(self) -> None:
        if self.verb:
            self.dismiss(True)

    def action_close(self) -> None:
        if not self.verb:
            self.dismiss()

    def action_scroll(self, lines: int) -> None:
        self.query_one(VerticalScroll).scroll_relative(y=lines, animate=False)


class Waiting(Dialog[None]):
    """Shown while a command runs."""

    def __init__(self, heading: str, is_writing: bool) -> None:
        super().__init__(heading)
        self.is_writing = is_writing

    def compose(self) -> ComposeResult:
        with self.window():
            yield Static("Writing…" if self.is_writing else "Reading the session…")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not self.is_writing
