"""Carrying a session to another project folder. Run again after a crash, it finishes the job."""

import os
import shutil
from typing import IO

import msgspec

from turnvault.catalog.session import Session
from turnvault.edit.apply import ends_line
from turnvault.errors import RefusedError
from turnvault.home.private import make_folder
from turnvault.home.running import last_foreign_write, note_own_write
from turnvault.transcript.entry import Json


def own_paths(session: Session) -> list[str]:
    """What a session has in its project's folder, with the transcript last."""
    flat = [agent.path for agent in session.flat_agents]
    return list(filter(os.path.lexists, [session.stem, *flat, session.path + ".bak", session.path]))


def require_room(session: Session, folder: str) -> None:
    target = os.path.join(folder, os.path.basename(session.path))
    if session.has_file and target != session.path and os.path.lexists(target):
        raise RefusedError(f"{target} already exists. Keep one of the two copies of {session.id}, then move it.")


def move_session(session: Session, folder: str, cwd: str, more: list[Json]) -> list[str]:
    """Returns the files left behind because the new folder has others of their names."""
    foreign_write = last_foreign_write(session.places, session.id, session.path)
    left = []
    if os.path.dirname(session.path) != folder:
        make_folder(folder)
        for path in own_paths(session):
            left += merge_into(path, os.path.join(folder, os.path.basename(path)))
    if session.has_file:
        target = os.path.join(folder, os.path.basename(session.path))
        before = os.stat(target)
        with open(target, "a+b") as file:
            note_new_place(file, session.id, cwd, more)
        os.utime(target, ns=(before.st_atime_ns, before.st_mtime_ns))  # `--continue` goes by it
        note_own_write(session.places, session.id, target, foreign_write)
    return left


def note_new_place(file: IO[bytes], session_id: str, cwd: str, more: list[Json]) -> None:
    """The client's own record of a move. It has no uuid, so the model never sees it."""
    entries = [*more, {"type": "relocated", "relocatedCwd": cwd, "sessionId": session_id}]
    file.write((b"" if ends_line(file) else b"\n") + msgspec.json.Encoder().encode_lines(entries))


def merge_into(source: str, target: str) -> list[str]:
    """Move a file or folder without writing over anything. Returns what had to stay."""
    if not os.path.lexists(target):
        make_folder(os.path.dirname(target))
        shutil.move(source, target)
        return []
    if os.path.islink(source) or not (os.path.isdir(source) and os.path.isdir(target)):
        return [source]
    left = []
    for name in sorted(os.listdir(source)):
        left += merge_into(os.path.join(source, name), os.path.join(target, name))
    remove_empty_folders(source)
    return left


def remove_empty_folders(top: str) -> None:
    for folder, _, _ in os.walk(top, topdown=False):
        if not os.path.islink(folder) and not os.listdir(folder):
            os.rmdir(folder)
