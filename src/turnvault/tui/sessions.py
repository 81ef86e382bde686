"""The first screen: every session, to sort, filter and search."""

import asyncio
import re
from collections import Counter
from functools import partial
from typing import ClassVar

from msgspec.structs import replace
from rich.text import Text
from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.widgets import Input, Static

from turnvault.commands.identity import sessions
from turnvault.errors import TurnvaultError
from turnvault.render.safe import plain_line
from turnvault.render.values import counted
from turnvault.tui.dialogs import Picker
from turnvault.tui.finding import MATCH_STYLE, SCOPES, first_hits
from turnvault.tui.frame import Bar, Hints, Progress, View
from turnvault.tui.rows import Rows
from turnvault.tui.table import COLUMNS, Listed, Table
from turnvault.tui.target import Target

_TYPING_PAUSE_SECONDS = 0.15
_MIN_SEARCH_BYTES = 3  # anything shorter is in every session
_SNIPPET_LEAD = 25


class SessionList(View):
    AUTO_FOCUS = "Rows"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "search", "Search as you type"),
        Binding("tab", "next_scope", "Search talk, tool inputs or tool outputs"),
        Binding("p", "project", "Show one project"),
        Binding("s", "sort", "Sort"),
        Binding("escape", "clear", "Clear the search, then the project"),
        Binding("down", "to_rows(1)"),
        Binding("up", "to_rows(-1)"),
    ]

    def __init__(self, claude_dir: str | None) -> None:
        super().__init__()
        self.claude_dir = claude_dir
        self.table = Table()
        self.rows = Rows(self.table.line)
        self._scope = next(iter(SCOPES))
        self._is_searching = False
        self._costs: dict[str, float | None] = {}
        self._warnings: set[str] = set()
        self._progress = ""

    @property
    def current(self) -> Listed | None:
        return self.table.shown[self.rows.cursor] if self.table.shown else None

    @property
    def target(self) -> Target | None:
        if not (each := self.current):
            return None
        return Target(self.claude_dir, each.row.session_id, each.row.project, each.row.machine, each.title)

    def compose(self) -> ComposeResult:
        yield Bar(id="title")
        with Horizontal(id="search"):
            yield Static(id="scope")
            yield Input(compact=True, select_on_focus=False)
        with Vertical(id="body"):
            yield Bar(id="heading")
            yield self.rows
            yield Bar(id="detail")
        yield Static(id="notice")
        yield Hints("enter read, / search, p project, s sort, x context, c clean, r resume, f fix, u undo, ? keys")

    def on_mount(self) -> None:
        self.show_notice("Reading sessions…", "dim")
        self._show_status()
        self.action_reload()

    @work(exclusive=True)
    async def action_reload(self) -> None:
        try:
            listing = await self.ask(lambda: sessions(all_projects=True, claude_dir=self.claude_dir))
        except TurnvaultError as error:
            self.table.everything = self.table.shown = []
            self.show_failure(error)
            return
        self.table.take(listing.data)
        for warning in [each for each in listing.meta.warnings if each not in self._warnings][:3]:
            self.tell(warning)
        self._warnings.update(listing.meta.warnings)
        self._arrange()
        await self.wait_for_refresh()
        if listing.data and (costs := await self.attempt(lambda: _costs(self.claude_dir))):
            self._costs = costs
            self._arrange()

    def _arrange(self, keep_cursor: bool = True) -> None:
        table, before = self.table, self.current
        for each in table.everything:
            each.cost = self._costs.get(each.row.session_id)
        table.arrange()
        kept = (index for index, each in enumerate(table.shown) if keep_cursor and before and each.key == before.key)
        self.rows.fill(len(table.shown), next(kept, 0))
        if not table.everything:
            self.show_notice("There are no sessions yet. If they are kept elsewhere, start with --claude-dir DIR.")
        elif not table.shown:
            self.show_notice("Searching…" if self._is_searching else "Nothing matches. Esc clears the search.", "dim")
        else:
            self.show_notice(None)
        if not self.query_one(Input).has_focus:
            self.rows.focus()
        self._show_status()

    def _show_status(self) -> None:
        table = self.table
        folder = next((each.folder for each in table.everything if each.row.project == table.project), "all projects")
        count = counted(len(table.everything), "session") if table.everything else ""
        if len(table.shown) < len(table.everything):
            count = f"{len(table.shown):,} of {count}"
        status = " · ".join(filter(None, [self._progress or "searching…" * self._is_searching, count]))
        self.query_one("#title", Bar).show(Text.assemble(("turnvault", "bold"), "  ", plain_line(folder)), Text(status))
        self.query_one("#scope", Static).update(Text.assemble(f"Search {self._scope} ", ("(tab)", "dim"), ": "))
        self.query_one("#heading", Bar).show(table.heading(self.rows.row_width))
        self.query_one("#detail", Bar).show(self._detail())

    def _detail(self) -> Text:
        if not (each := self.current):
            return Text()
        if not (hit := self.table.hits.get(each.key)):
            return Text.assemble(
                (each.row.session_id[:8], "dim"), "  ", plain_line(each.title), "  ", (plain_line(each.folder), "dim")
            )
        snippet, words = plain_line(hit.snippet), re.compile(re.escape(self.table.words), re.IGNORECASE)
        start = max(found.start() - _SNIPPET_LEAD, 0) if (found := words.search(snippet)) else 0
        text = Text("…" * bool(start) + snippet[start:])
        text.highlight_regex(words, MATCH_STYLE)
        return Text.assemble((f"{'subagent, ' * bool(hit.agent_id)}turn {hit.turn}  ", "dim"), text)

    def on_progress(self, event: Progress) -> None:
        self._progress = event.text
        self._show_status()

    def on_resize(self) -> None:
        self.call_after_refresh(self._show_status)

    def on_rows_highlighted(self) -> None:
        self._show_status()

    def on_rows_chosen(self) -> None:
        from turnvault.tui.reader import Reader  # Markdown and highlighting would delay the list

        if not ((each := self.current) and (target := self.target)):
            return
        hit = self.table.hits.get(each.key)
        if not hit or hit.agent_id:
            self.app.push_screen(Reader(target))
        if hit:
            target = replace(target, agent_id=hit.agent_id, agent_title=hit.agent_id and f"subagent {hit.agent_id}")
            self.app.push_screen(Reader(target, hit.turn, self.table.words))

    def action_search(self) -> None:
        self.query_one("#search").display = True
        self.query_one(Input).focus()

    def on_input_changed(self, event: Input.Changed) -> None:
        self.table.words = event.value.strip()
        self._start_search()

    def on_input_submitted(self) -> None:
        self.action_to_rows(0)

    def action_to_rows(self, rows: int) -> None:
        self.query_one("#search").display = bool(self.table.words)
        self.set_focus(self.rows if self.table.shown else None)
        self.rows.action_move(rows)

    def action_next_scope(self) -> None:
        if self.query_one("#search").display:
            scopes = list(SCOPES)
            self._scope = scopes[(scopes.index(self._scope) + 1) % len(scopes)]
            self._start_search()

    def _start_search(self) -> None:
        self.table.hits = {}
        if not self._is_searching and self._wanted_search:
            self._is_searching = True
            self._search()
        self._arrange(keep_cursor=not self.table.words)

    @property
    def _wanted_search(self) -> tuple[str, str] | None:
        words = self.table.words
        return (words, self._scope) if len(words.encode(errors="replace")) >= _MIN_SEARCH_BYTES else None

    @work(group="search")
    async def _search(self) -> None:
        """One search at a time: when it ends, only the latest words are looked for."""
        while wanted := self._wanted_search:
            await asyncio.sleep(_TYPING_PAUSE_SECONDS)
            if wanted == self._wanted_search:
                hits = await self.attempt(partial(first_hits, self.claude_dir, *wanted))
                if wanted == self._wanted_search:
                    self.table.hits = hits or {}
                    break
        self._is_searching = False
        self._arrange(keep_cursor=self.rows.cursor > 0)

    def action_clear(self) -> None:
        if not self.query_one("#search").display:
            self.table.project = None
        self.query_one(Input).value = self.table.words = ""
        self._start_search()
        self.action_to_rows(0)

    @work(exclusive=True, group="pick")
    async def action_project(self) -> None:
        everything = self.table.everything
        counts = Counter(each.row.project for each in everything)
        folders = {each.row.project: each.folder for each in everything}
        choices = [("All projects", f"{len(everything):,}"), *((folders[name], f"{counts[name]:,}") for name in counts)]
        names = [None, *counts]
        start = names.index(self.table.project) if self.table.project in names else 0
        if (index := await self.app.push_screen_wait(Picker("Project", choices, start))) is not None:
            self.table.project = names[index]
            self._arrange()

    @work(exclusive=True, group="pick")
    async def action_sort(self) -> None:
        now = self.table.column
        choices = [(column.heading, "again to reverse" * (column is now)) for column in COLUMNS]
        if (index := await self.app.push_screen_wait(Picker("Sort by", choices, COLUMNS.index(now)))) is not None:
            self.table.sort_by(COLUMNS[index])
            self._arrange(keep_cursor=False)


def _costs(claude_dir: str | None) -> dict[str, float | None]:
    from turnvault.commands.usage import usage

    return {row.key: row.cost_usd for row in usage(by="session", claude_dir=claude_dir).data.rows}
