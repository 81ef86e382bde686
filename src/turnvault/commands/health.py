"""Whether the history is safe."""

import os
import time
from typing import Unpack

from msgspec import Struct

from turnvault.archive import verify as checking
from turnvault.archive.archive import MACHINES, Archive
from turnvault.archive.model import Manifest
from turnvault.archive.survey import Seen, Stamps, survey
from turnvault.catalog.catalog import Catalog
from turnvault.commands.answer import Answer, answer
from turnvault.commands.declare import command
from turnvault.commands.options import Home, open_catalog
from turnvault.errors import ArchiveError, FormatError
from turnvault.home import hooks, settings, spool
from turnvault.home.naming import is_main_transcript, session_of
from turnvault.home.walk import files_under
from turnvault.transcript.text import instant, timestamp_of

_EXAMPLES = 20
_STUCK_SECONDS = 600


class Status(Struct):
    archive: str
    archive_bytes: int
    claude_dir: str
    config: str
    last_backup: str | None
    unsaved_count: int
    unsaved: list[str]
    hooks_installed: bool
    plugin_enabled: bool
    waiting_events: int
    failures: list[str]
    retention_days: int
    sessions: int
    purged_count: int
    purged: list[str]
    shrunk: list[str]
    machines: list[str]


class Verified(Struct):
    archive: str
    commits: int
    files: int
    versions: int
    bytes: int


@command("status")
def status(**options: Unpack[Home]) -> Answer[Status]:
    """Say whether the history is safe: the last backup, what is not saved yet, hooks, and purged or shrunk sessions."""
    with open_catalog(options) as catalog, Archive(catalog.places) as archive:
        places, head = catalog.places, archive.head()
        manifest = archive.objects.manifest(head)
        last = archive.log("-1", head)[0].time if head else None
        has_folder = os.path.isdir(places.claude_dir)
        suspects = survey(places, manifest, Stamps(places)).suspects if has_folder else []
        unsaved = sorted(seen.relative for seen in suspects if not _is_saved(seen, manifest))
        days, problem = settings.retention(places)
        try:
            client_settings = settings.read_settings(places)
        except FormatError:
            client_settings = {}
        own = [each for each in catalog.sessions_in(catalog.projects) if not each.machine]
        purged = [each.id for each in own if not each.has_file and each.shelved and each.shelved.main]
        data = Status(
            archive=places.archive,
            archive_bytes=sum(
                os.path.getsize(path) for _, path in files_under(places.archive, catalog.warn) if path.endswith(".pack")
            ),
            claude_dir=places.claude_dir,
            config=places.config_file,
            last_backup=None if last is None else timestamp_of(last),
            unsaved_count=len(unsaved),
            unsaved=unsaved[:_EXAMPLES],
            hooks_installed=len(hooks.installed(client_settings)) == len(hooks.EVENTS),
            plugin_enabled=hooks.has_plugin(client_settings),
            waiting_events=len(waiting := spool.waiting(places)),
            failures=spool.failures(places)[-5:],
            retention_days=days,
            sessions=len(own),
            purged_count=len(purged),
            purged=purged[:_EXAMPLES],
            shrunk=_shrunk(manifest),
            machines=[ref.removeprefix(MACHINES) for ref in archive.heads() if ref.startswith(MACHINES)],
        )
        concerns = {
            problem: problem,
            "Nothing is backed up yet. Run `turnvault setup`.": last is None,
            "Nothing backs up by itself. Run `turnvault setup`.": last
            and not (data.hooks_installed or data.plugin_enabled),
            "disableAllHooks in settings.json keeps our hooks from running.": client_settings.get("disableAllHooks"),
            "Events have waited over 10 minutes. Run `turnvault backup`.": waiting
            and time.time() - waiting[0]["time"] > _STUCK_SECONDS,
            f"A hook failed after the last backup; see {places.log}.": data.failures
            and (instant(data.failures[-1][:20]) or 0) >= (last or 0),
            "A `redact` or `forget` was cut short. `turnvault backup` finishes it.": places.has_unfinished_removal,
            "Some sessions shrank. `turnvault restore SESSION` brings back the fuller version.": data.shrunk,
        }
        _warn_of(catalog, concerns)
        return answer(catalog, data)


@command("verify")
def verify(**options: Unpack[Home]) -> Answer[Verified]:
    """Read the whole archive back. It exits 1, naming the damage, if there is any."""
    with open_catalog(options) as catalog, Archive(catalog.places) as archive:
        archive.require()
        with archive.locked():  # a repack in the middle would look like damage
            verdict = checking.verify(archive)
        if verdict.damage:
            named = "\n  ".join(verdict.damage[:_EXAMPLES])
            raise ArchiveError(f"The archive is damaged:\n  {named}", damage=verdict.damage)
        return answer(
            catalog, Verified(catalog.places.archive, verdict.commits, verdict.files, verdict.versions, verdict.bytes)
        )


def _warn_of(catalog: Catalog, concerns: dict[str | None, object]) -> None:
    for message, applies in concerns.items():
        if message and applies:
            catalog.warn(message)


def _is_saved(seen: Seen, manifest: Manifest) -> bool:
    saved = manifest.get(seen.relative)
    if not saved or saved.version.size != seen.status.st_size:
        return False
    try:
        with open(seen.path, "rb") as stream:
            return saved.version.is_prefix_of(stream)
    except OSError:
        return False


def _shrunk(manifest: Manifest) -> list[str]:
    cut_down = (path for path, saved in manifest.items() if saved.fuller and saved.fuller.size > saved.version.size)
    return sorted(filter(None, (session_of(path) for path in cut_down if is_main_transcript(path))))
