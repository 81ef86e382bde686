"""Running the repairs over a session, one draft after another. Only a repair that finds something makes a draft."""

from collections.abc import Callable, Iterator
from functools import partial

from turnvault.edit import stuck
from turnvault.edit.apply import Bench
from turnvault.edit.check import require_still_sent
from turnvault.edit.contents import mend_contents
from turnvault.edit.drafting import drafted
from turnvault.edit.history import History
from turnvault.edit.pairing import pair_calls
from turnvault.edit.plan import Draft, Plan
from turnvault.edit.repairs import Finding, mend_lines, relink
from turnvault.errors import RefusedError

_MAX_ROUNDS = 4


class Repair:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self.original = self.draft = Draft(bench.before)
        self.history = History(bench, self.original)
        self.findings: list[Finding] = []
        self.thinking_dropped = 0
        self.is_seen = False
        self._rewritten: set[str] = set()
        self._unshortened = self.draft
        self._is_settled = True

    def mend_everything(self, drop_thinking: bool) -> None:
        self.drop_stale_thinking()
        self._is_settled = any(not self._mend_once() for _ in range(_MAX_ROUNDS))
        if drop_thinking:
            self._run(_all_thinking)
        self._unshortened = self.draft
        self._run(partial(stuck.shorten, session_id=self._bench.session.id, turn_of=self.history.turn_of))

    def drop_stale_thinking(self) -> None:
        """It goes by an offset in the file as it is, so it comes first."""
        if (start := self.history.stale_from) is not None:
            self._run(partial(_stale_thinking, start=start))

    def check(self) -> None:
        if self.draft is self.original:
            return
        if not self._is_settled:
            raise RefusedError("The edit failed its check, so nothing was written: each repair calls for another.")
        # A compaction sends less on purpose, so the repairs before it are what is checked.
        is_compacted = self.draft.nodes[:1] and self.draft.nodes[0].uuid not in self._unshortened.graph.nodes
        require_still_sent(
            self.original.parts, (self._unshortened if is_compacted else self.draft).parts, self._rewritten
        )

    def _mend_once(self) -> bool:
        """Whether anything was found. In a tangled file, one repair can bring more damage into reach."""
        start = self.draft
        for rule in (mend_lines, relink, pair_calls, mend_contents):
            self._run(partial(rule, is_running=bool(self._bench.running)))
        return self.draft is not start

    def _run(self, rule: Callable[[Plan], Iterator[Finding]]) -> None:
        plan = Plan(self.draft)
        self.findings += rule(plan)
        plan.drop_later_thinking()
        if plan:
            changed = {offset for offset, change in plan.changes.items() if change.blocks or change.reencode}
            self._rewritten.update(line.uuid for line in self.draft.graph.lines if line.offset in changed)
            self.thinking_dropped += plan.thinking_dropped
            self.is_seen = self.is_seen or plan.seen_from is not None or bool(plan.ending)
            self.draft = drafted(plan, self._bench.scratch())


def _stale_thinking(plan: Plan, start: int) -> Iterator[Finding]:
    if first := stuck.drop_thinking(plan, start):
        plan.drop_later_thinking()
        plan.lower_usage()  # the running client went on recording the size of the uncleaned context
        yield Finding(
            "stale_thinking", first, "From here on, thinking was signed against text that a live clean changed."
        )


def _all_thinking(plan: Plan) -> Iterator[Finding]:
    if first := stuck.drop_thinking(plan, 0):
        yield Finding("thinking", first, "All thinking is to be dropped, as asked.")
