"""A version of a transcript in a scratch file, and the changes planned for it."""

import io
from functools import cached_property
from typing import IO

from turnvault.transcript import recorded
from turnvault.transcript.chain import loaded
from turnvault.transcript.entry import Json
from turnvault.transcript.graph import Graph, Node
from turnvault.transcript.reader import decode_whole
from turnvault.transcript.request import Part, request, tokens_of, total
from turnvault.transcript.rewrite import Change


class Draft:
    def __init__(self, stream: IO[bytes]) -> None:
        self.stream = stream
        self.size = stream.seek(0, io.SEEK_END)

    @cached_property
    def graph(self) -> Graph:
        return Graph(self.stream)

    @cached_property
    def nodes(self) -> list[Node]:
        return loaded(self.graph)

    @cached_property
    def parts(self) -> list[Part]:
        return request(self.graph, self.nodes)

    @property
    def tokens(self) -> int:
        return total(self.parts)

    @property
    def last_measured(self) -> Node | None:
        """The line whose usage the client takes for the size of the context."""
        return next((node for node in reversed(self.nodes) if node.context_size), None)

    def let_go_of_graph(self) -> None:
        """Its parts stay. The graph of a huge session is too large to hold beside that of its next draft."""
        _ = self.parts
        vars(self).pop("graph", None)


class Plan:
    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.changes: dict[int, Change] = {}  # by offset
        self.mended_lines: set[int] = set()  # to be reduced to their whole records
        self.ending: list[Json] = []
        self.new_tokens: dict[Part, int] = {}
        self.thinking_dropped = 0
        self.seen_from: int | None = None  # the first offset at which the model's view changes

    def __bool__(self) -> bool:
        return bool(self.changes or self.mended_lines or self.ending)

    def change(self, node: Node) -> Change:
        return self.changes.setdefault(node.offset, Change())

    def replace(self, part: Part, block: Json) -> None:
        self.change(part.node).blocks[part.index] = [block]
        self.new_tokens[part] = tokens_of(block)
        self.note_seen(part.node.offset)

    def adopt(self, other: "Plan") -> None:
        self.changes, self.new_tokens, self.seen_from = other.changes, other.new_tokens, other.seen_from

    def note_seen(self, offset: int) -> None:
        self.seen_from = offset if self.seen_from is None else min(offset, self.seen_from)

    def drop_later_thinking(self) -> None:
        """A signature covers all that came before it, on whichever branch it is."""
        if self.seen_from is None:
            return
        draft, start = self.draft, self.seen_from
        # Lines preserved across a compaction are sent after the summary, which is later in the file.
        first = next((index for index, node in enumerate(draft.nodes) if node.offset == start), len(draft.nodes))
        for node in (*draft.nodes[first:], *(line for line in draft.graph.lines if line.offset >= start)):
            if node.thinking and not node.is_sidechain and not self.change(node).drop_thinking:
                self.change(node).drop_thinking = True
                self.thinking_dropped += node.thinking

    def tokens_after(self, parts: list[Part]) -> int:
        dropped = {offset for offset, change in self.changes.items() if change.drop_thinking}
        kept = (part for part in parts if not (part.kind == "thinking" and part.node.offset in dropped))
        return sum(self.new_tokens.get(part, part.tokens) for part in kept)

    def lower_usage(self) -> None:
        """On every line of the last response, since each repeats it."""
        draft = self.draft
        if not (last := draft.last_measured):
            return
        measured = [part for part in draft.parts if part.node.offset <= last.offset]
        new = recorded.after_edit(last.context_size, total(measured), self.tokens_after(measured))
        for node in draft.nodes if new < last.context_size else ():
            if node is last or (node.context_size and node.response and node.response == last.response):
                usage = decode_whole(draft.graph.raw(node))["message"]["usage"]
                self.change(node).usage = recorded.scaled(usage, new, last.context_size)
