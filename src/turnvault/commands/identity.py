"""Telling sessions apart: whose they are, how full, and whether they are running."""

from typing import Annotated, Unpack

from msgspec import Struct

from turnvault.catalog.session import Session, State
from turnvault.commands.answer import Answer, answer, page
from turnvault.commands.declare import command, doc
from turnvault.commands.keeping import find_parent
from turnvault.commands.options import Addressing, Scoping, SessionArg, open_catalog, scope_of
from turnvault.home.running import Activity
from turnvault.transcript.text import timestamp_of


class Evidence(Struct):
    client: str
    running: str


class Identity(Struct):
    session_id: str
    slug: str | None
    title: str | None
    project: str
    cwd: str | None
    path: str
    version: str | None
    user_type: str | None
    permission_mode: str | None
    state: State
    machine: str | None
    running: bool
    client: str
    evidence: Evidence


class Standing(Struct):
    session_id: str
    project: str
    title: str | None
    cwd: str | None
    slug: str | None
    client: str
    last_change: str | None
    last_active: str | None
    size: int
    context_tokens: int
    running: bool
    state: State
    machine: str | None


@command("id fix-login")
def identify(session: SessionArg = None, **options: Unpack[Addressing]) -> Answer[Identity]:
    """Say which session this is, which client made it, and whether it is running, with the evidence."""
    with open_catalog(options) as catalog:
        found = find_parent(catalog, session, options)
        facts, running = found.main.facts, _evidence(Activity(catalog.places), found)
        evidence = Evidence(
            client=f"its entrypoint is {facts.entrypoint}" if facts.entrypoint else "it records no entrypoint",
            running=running or "no live client has it open, and none wrote to it in the last minute",
        )
        data = Identity(
            session_id=found.id,
            slug=facts.slug,
            title=facts.title,
            project=found.project,
            cwd=facts.cwd,
            path=found.path,
            version=facts.version,
            user_type=facts.user_type,
            permission_mode=facts.permission_mode,
            state=found.state,
            machine=found.machine,
            running=bool(running),
            client=facts.client,
            evidence=evidence,
        )
        return answer(catalog, data)


@command("sessions --active --all-projects")
def sessions(
    *, active: Annotated[bool, doc("Only those that are running.")] = False, **options: Unpack[Scoping]
) -> Answer[list[Standing]]:
    """List sessions with their client, size and context, the last changed first.

    `context_tokens` is the size of the last request, as the client recorded it and cleaning lowered it.
    """
    with open_catalog(options) as catalog:
        activity = Activity(catalog.places)
        found = catalog.sessions_in(scope_of(catalog, options).names)
        found = [each for each in found if not active or _evidence(activity, each)]
        catalog.library.load(each.main for each in found)
        found.sort(key=lambda each: (each.main.source.mtime(), each.main.facts.last_active or ""), reverse=True)
        shown, meta = page(found, options)
        return answer(catalog, [_standing(each, bool(_evidence(activity, each))) for each in shown], meta)


def _evidence(activity: Activity, session: Session) -> str | None:
    return None if session.machine else activity.evidence(session.id, session.path)


def _standing(session: Session, is_running: bool) -> Standing:
    facts, source = session.main.facts, session.main.source
    return Standing(
        session_id=session.id,
        project=session.project,
        title=facts.title,
        cwd=facts.cwd,
        slug=facts.slug,
        client=facts.client,
        last_change=timestamp_of(source.mtime()) if source.mtime() else None,
        last_active=facts.last_active,
        size=source.size(),
        context_tokens=_recorded_context(session),
        running=is_running,
        state=session.state,
        machine=session.machine,
    )


def _recorded_context(session: Session) -> int:
    """The facts are those of the history as it happened, which cleaning does not shrink."""
    source = session.main.source
    if source.current is source:
        return session.main.facts.context_tokens
    from turnvault.transcript.recorded import last_recorded

    with source.current.open() as stream:
        return last_recorded(stream)
