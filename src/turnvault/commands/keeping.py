"""What the commands that write to the archive have in common."""

from collections.abc import Iterator
from contextlib import contextmanager

from turnvault.archive.archive import Archive
from turnvault.archive.label import Label
from turnvault.catalog.catalog import Catalog
from turnvault.catalog.session import Session
from turnvault.commands.options import Addressing, find
from turnvault.errors import InvalidArgsError
from turnvault.home.config import read_config
from turnvault.home.settings import given_name


@contextmanager
def sole_writer(catalog: Catalog, dry_run: bool = False) -> Iterator[Archive]:
    """The archive, locked, with whatever a killed command left half done now finished or rolled back."""
    with Archive(catalog.places) as archive:
        if dry_run:
            yield archive
            return
        with archive.locked():
            if any(ledger.pending for ledger in archive.manifest().ledgers.values()):
                from turnvault.edit.ledger import settle

                settle(archive)
            if catalog.places.has_unfinished_removal:
                from turnvault.edit.removal import finish_removal

                finish_removal(archive)
            yield archive


def label_for(catalog: Catalog, trigger: str, session_id: str | None, no_name: bool = False) -> Label:
    if not session_id or no_name or read_config(catalog.places).no_name:
        return Label(trigger, session_id)
    name = given_name(catalog.places, session_id)
    if not (name and name.strip()) and trigger != "manual":
        own = (each for project in catalog.projects for each in catalog.sessions(project) if each.id == session_id)
        name = next((each.main.facts.custom_title for each in own), None)
    return Label(trigger, session_id, name)


def find_parent(catalog: Catalog, session: str | None, options: Addressing) -> Session:
    found, transcript = find(catalog, session, options)
    if transcript.agent_id:
        raise InvalidArgsError(f"This command takes a whole session, not a subagent. Use {found.id}.")
    return found
