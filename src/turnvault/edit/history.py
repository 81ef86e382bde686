"""What an edit needs to know of the edits before it."""

from functools import cached_property

from turnvault.edit.apply import Bench
from turnvault.edit.plan import Draft
from turnvault.transcript.graph import Node
from turnvault.transcript.reader import read_records


class History:
    def __init__(self, bench: Bench, current: Draft) -> None:
        self._bench, self._current = bench, current

    def turn_of(self, place: Node | int) -> int:
        """Repairs add and remove lines, but queries number the turns as they happened."""
        if isinstance(place, int):
            return place
        return self._renumbered.get(place.uuid) or self._current.graph.nodes.get(place.uuid, place).n

    @property
    def tokens(self) -> int:
        """The context as it would be with no edits."""
        if not self._bench.ledger:
            return self._current.tokens
        with self._bench.session.main.source.open() as stream:
            unedited = Draft(stream).tokens
        return max(unedited, self._current.tokens)

    @property
    def stale_from(self) -> int | None:
        """After a live edit, the client goes on signing thinking against the old text from this offset on."""
        edits = self._bench.ledger.edits if self._bench.ledger else ()
        return edits[-1].after.size if edits and edits[-1].in_place and edits[-1].is_seen else None

    @cached_property
    def _renumbered(self) -> dict[str, int]:
        """By uuid, the turn numbers that differ from those in the file."""
        found: dict[str, int] = {}
        if self._bench.ledger:
            nodes = self._current.graph.nodes
            with self._bench.session.main.source.open() as stream:
                for record in read_records(stream):
                    if (node := nodes.get(record.entry.uuid or "")) and (record.n != node.n or node.uuid in found):
                        found[node.uuid] = record.n
        return found
