"""Dropping deleted files from the index. It goes by what a query had to list anyway, so it costs almost nothing."""

import os
from collections.abc import Iterator

from turnvault.catalog.index import Index
from turnvault.catalog.session import Session
from turnvault.catalog.sources import key_of


def sweep(index: Index, root: str, projects: list[str], listed: dict[str, list[Session]]) -> None:
    """`projects` are all the folders in `root`, and `listed` has the sessions of those that the query looked into."""
    unseen = [key_of(project) for project in projects if project not in listed]
    # A file may have been created since the listing, or be one that --path named.
    if gone := [key for key, name in _unlisted(index.names_outside(unseen), root, listed) if not os.path.isfile(name)]:
        index.drop_files(gone)


def _unlisted(files: list[tuple[int, str]], root: str, listed: dict[str, list[Session]]) -> Iterator[tuple[int, str]]:
    owners = {
        each.source_name(each.stem): each
        for sessions in listed.values()
        for session in sessions
        for each in (session, *session.flat_agents)
    }
    for key, name in files:
        if name.removesuffix(".jsonl") not in owners:
            parts = name.partition(root + os.sep)[2].split(os.sep, 2)  # the project, the session, and the rest
            owner = owners.get(name.removesuffix(os.sep + parts[2])) if len(parts) == 3 else None
            if owner is None or owner.has_lost(parts[2].partition(os.sep)[0], key):
                yield key, name
