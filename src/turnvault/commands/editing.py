"""What the commands that edit a session have in common."""

from collections.abc import Iterator
from contextlib import contextmanager

from turnvault.catalog.catalog import Catalog
from turnvault.catalog.session import Session
from turnvault.commands.keeping import label_for, sole_writer, warn_if_excluded
from turnvault.edit.apply import Bench, bench_for, require_editable
from turnvault.edit.plan import Draft

CACHE_NOTE = "The next request writes the prompt cache once more, since its text has changed."


@contextmanager
def laid_out(catalog: Catalog, session: Session, will_write: bool, in_place: bool = False) -> Iterator[Bench]:
    if will_write:
        require_editable(session)
        catalog.require_one_copy(session.id)
    with (
        sole_writer(catalog, dry_run=not will_write) as archive,
        bench_for(archive, session, will_write, whole_lines=in_place) as bench,
    ):
        yield bench
        if bench.after is not bench.before:
            warn_if_excluded(catalog, [session.relative_path])


def commit_edit(catalog: Catalog, bench: Bench, kind: str, draft: Draft, is_seen: bool, in_place: bool = False) -> None:
    bench.apply(draft.stream, label_for(catalog, kind, bench.session.id, title=bench.custom_title), is_seen, in_place)


def require_transcript(session: Session, draft: Draft) -> None:
    """A file in another encoding or layout is not a damaged session, and none of its lines may be removed as torn."""
    if not draft.graph.lines:
        session.main.require_entries()


def thinking_note(count: int) -> list[str]:
    reason = "A thinking block is signed against all that comes before it"
    return [f"{reason}, so those after the first change are dropped ({count})."] if count else []


def undo_note(session: Session) -> str:
    return f"`turnvault undo {session.id[:8]}` takes this back."
