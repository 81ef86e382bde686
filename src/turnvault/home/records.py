"""The files in which the client records what happened, as against those that the user wrote to set it up."""

import os
import re
from collections.abc import Iterator

from turnvault.home.naming import session_of
from turnvault.home.places import Places
from turnvault.home.walk import Warn, files_under

HISTORY = "history.jsonl"
PASTES = "paste-cache/"
_BY_SESSION = (
    *("file-history", "tasks", "todos", "session-states", "session-env"),
    *("debug", "image-cache", "telemetry", "usage-data"),
)
_RECORDS = (HISTORY, "projects", *_BY_SESSION, "paste-cache", "plans", "shell-snapshots", "teams", "jobs", "logs")
_UUID = re.compile("[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_PROMPT_OWNER = re.compile(rb'"sessionId"\s*:\s*"([^"]+)"')


def is_record(relative: str) -> bool:
    return relative.partition("/")[0] in _RECORDS


def record_files(places: Places, warn: Warn) -> Iterator[tuple[str, str]]:
    """The name within the client's folder, and the path, of each."""
    if os.path.isdir(places.claude_dir):
        yield from sorted(files_under(places.claude_dir, warn, lambda relative: not is_record(relative)))


def owner_of(relative: str) -> str | None:
    """Like `session_of`, but also for a transcript's `.bak`, and for files that are never restored."""
    top, *rest = relative.split("/")
    if top == "projects" and len(rest) == 2:
        name, suffix, _ = rest[1].partition(".jsonl")
        return name if suffix else None
    if (session := session_of(relative)) or top not in _BY_SESSION:
        return session
    found = _UUID.search(relative)
    return found[0] if found else None


def owner_of_prompt(line: bytes) -> str | None:
    """The session of a line of history.jsonl. Old clients did not record it."""
    found = _PROMPT_OWNER.search(line)
    return found[1].decode("utf-8", "replace") if found else None
