"""Getting a session ready for `claude --resume`."""

import os
import shlex
from typing import Annotated, Unpack

from msgspec import Struct

from turnvault.catalog.catalog import Catalog
from turnvault.catalog.session import Session
from turnvault.commands.answer import Answer, answer
from turnvault.commands.declare import command, doc
from turnvault.commands.keeping import find_parent
from turnvault.commands.options import Addressing, DryRun, SessionArg, open_catalog
from turnvault.errors import NotFoundError
from turnvault.home.naming import folder_name
from turnvault.home.running import Activity


class Launch(Struct):
    session_id: str
    cwd: str
    argv: list[str]
    env: dict[str, str]
    command: str


@command("resume fix-login -- --model opus")
def resume(
    session: SessionArg = None,
    arguments: Annotated[list[str] | None, doc("Passed on to the client. Put `--` before them.", "ARGS")] = None,
    *,
    dry_run: DryRun = False,
    **options: Unpack[Addressing],
) -> Answer[Launch]:
    """Run `claude --resume` in the session's own folder, restoring the session first if it was purged.

    From Python it does the preparation, and returns what to run.
    """
    with open_catalog(options) as catalog:
        found = find_parent(catalog, session, options)
        facts = found.main.facts
        if not facts.turns:
            raise NotFoundError(f"Session {found.id} has no turns to resume.")
        if running := found.has_file and Activity(catalog.places).evidence(found.id, found.path):
            catalog.warn(f"This session is running: {running}. Two clients on one session will fork it.")
        if facts.client in ("desktop", "ide") or (facts.client == "sdk" and facts.entrypoint != "sdk-cli"):
            owner = f"{facts.client} ({facts.entrypoint})"
            catalog.warn(f"This session belongs to another client, {owner}, and may misbehave in the CLI.")
        _prepare(catalog, found, dry_run or bool(running))
        cwd = facts.cwd or os.getcwd()
        if not os.path.isdir(cwd):
            catalog.warn(f"Its folder {cwd} is gone. If it moved, run `turnvault move`.")
        elif folder_name(cwd) != found.project and "/.claude/worktrees/" in cwd:
            cwd = cwd.partition("/.claude/worktrees/")[0]
        # An id is a file name, and one that began with a dash would be read as a flag.
        argv = [
            "claude",
            *([f"--resume={found.id}"] if found.id.startswith("-") else ["--resume", found.id]),
            *(arguments or []),
        ]
        env = {"CLAUDE_CONFIG_DIR": catalog.places.claude_dir} if options.get("claude_dir") else {}
        settings = "".join(f"{name}={shlex.quote(value)} " for name, value in env.items())
        return answer(
            catalog, Launch(found.id, cwd, argv, env, f"cd {shlex.quote(cwd)} && {settings}{shlex.join(argv)}")
        )


def _prepare(catalog: Catalog, session: Session, change_nothing: bool) -> None:
    if not session.has_file:
        from turnvault.commands.restore import restore_sessions

        restore_sessions(catalog, [session], None, None, False, change_nothing)
        if change_nothing:
            catalog.warn(f"The session is not on disk. Run `turnvault restore {session.id[:8]}` before this command.")
    elif not change_nothing and session.shelved and session.shelved.ledger:
        from turnvault.commands.fix import drop_stale_thinking

        if dropped := drop_stale_thinking(catalog, session):
            catalog.warn(f"Dropped {dropped} thinking blocks that were signed against text from before a live clean.")
