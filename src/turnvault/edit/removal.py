"""Carrying out `redact` and `forget`. Each step can be repeated, so the next writer finishes a killed removal."""

import os
import shutil
from contextlib import suppress

from turnvault import progress
from turnvault.archive import purge
from turnvault.archive.archive import Archive
from turnvault.archive.model import Removed
from turnvault.archive.scrub import Scrubber, is_json_lines, overwrite
from turnvault.edit import files
from turnvault.errors import RefusedError
from turnvault.home import spool
from turnvault.home.naming import is_main_transcript
from turnvault.home.places import Places
from turnvault.home.private import TEMPORARY_SUFFIX, replacing
from turnvault.home.records import owner_of, record_files
from turnvault.home.running import Activity, last_foreign_write, note_own_write
from turnvault.home.walk import children


def remove(archive: Archive, removed: Removed) -> list[str]:
    """Returns what could not be done. The caller holds the lock."""
    purge.set_mark(archive.places, removed)
    return finish_removal(archive)


def finish_removal(archive: Archive) -> list[str]:
    """A file that resists is logged and left, since a mark that stayed would stop every later backup."""
    places, failures = archive.places, []
    removed = purge.read_mark(places)
    scrubber = Scrubber(removed)
    if removed:
        purge.record(archive, removed)
        failures = _scrub_client_folder(places, scrubber)
        purge.rewrite(archive, archive.heads(), removed)
    purge.drop_unreachable(archive)
    _scrub_own_files(places, scrubber)
    for failure in failures:
        spool.log_failure(places, f"A removal left a file as it was: {failure}")
    os.remove(places.removal_mark)
    return failures


def _scrub_client_folder(places: Places, scrubber: Scrubber) -> list[str]:
    failures: list[str] = []
    for _, path in record_files(places, lambda _: None):
        _clear_leftover(path)
    records, activity = list(record_files(places, lambda _: None)), Activity(places)
    for number, (relative, path) in enumerate(records, 1):
        try:
            if scrubber.drops(relative):
                _delete(places, relative, scrubber)
            elif scrubber.may_change(relative):
                _mask(places, relative, scrubber, activity)
        except FileNotFoundError:
            pass
        except OSError as error:
            failures.append(f"{path}: {error.strerror}")
        progress.report("Removing", number, len(records))
    for folder in ("projects", "file-history", "tasks", "session-env", "image-cache"):
        _delete_empty_folders(places, folder, scrubber)
    return failures


def _clear_leftover(path: str) -> None:
    """What a killed write of ours left may hold the data too."""
    with suppress(OSError):
        if path.endswith(TEMPORARY_SUFFIX):
            os.remove(path)
        else:
            files.finish_spare(path)


def _delete(places: Places, relative: str, scrubber: Scrubber) -> None:
    """A link of the session's is deleted, not what it points to: that may be another session's."""
    parts = relative.split("/")
    for depth in range(2, len(parts)):
        folder = "/".join(parts[:depth])
        if scrubber.drops(f"{folder}/-") and os.path.islink(places.in_client(folder)):
            relative = folder
            break
    os.remove(places.in_client(relative))


def _delete_empty_folders(places: Places, top: str, scrubber: Scrubber) -> None:
    for name in children(places.in_client(top), lambda _: None)[1]:
        if scrubber.drops(f"{top}/{name}/-"):
            shutil.rmtree(places.in_client(f"{top}/{name}"), ignore_errors=True)
        elif top == "projects":
            _delete_empty_folders(places, f"{top}/{name}", scrubber)


def _mask(places: Places, relative: str, scrubber: Scrubber, activity: Activity) -> None:
    path, session = places.in_client(relative), owner_of(relative) or ""
    with open(path, "rb") as stream:
        seen = os.fstat(stream.fileno())
        clean = scrubber.scrubbed(relative, stream, places.data)
    if clean is None:
        return
    foreign_write = last_foreign_write(places, session, path)
    with clean:
        is_replaced = False
        if relative.startswith("projects/") and is_json_lines(relative) and not activity.evidence(session, path):
            with suppress(RefusedError):  # it has a writer after all
                files.replace_closed(path, seen, clean)
                is_replaced = True
    if not is_replaced:
        _mask_in_place(relative, path, scrubber, seen)
    if is_main_transcript(relative) and os.path.getsize(path) == seen.st_size:
        note_own_write(places, session, path, foreign_write)


def _mask_in_place(relative: str, path: str, scrubber: Scrubber, seen: os.stat_result) -> None:
    """Last line first: once a secret is masked, nothing tells that the thinking after it has to go."""
    with open(path, "r+b") as file:
        overwrite(file, reversed(list(scrubber.changes(relative, file))))
        os.fsync(file.fileno())
        if os.fstat(file.fileno()).st_size == seen.st_size:
            os.utime(path, ns=(seen.st_atime_ns, seen.st_mtime_ns))


def _scrub_own_files(places: Places, scrubber: Scrubber) -> None:
    shutil.rmtree(places.cache, ignore_errors=True)  # deleted rows would linger in the index's free pages
    for event in spool.waiting(places):
        if scrubber.is_forgotten(event["session_id"]):
            spool.remove(places, event)
    for name in filter(scrubber.is_forgotten, children(places.own_writes, lambda _: None)[0]):
        os.remove(os.path.join(places.own_writes, name))
    logged = spool.failures(places)
    kept = [scrubber.message(line) for line in logged if not scrubber.names_forgotten(line)]
    if kept != logged:
        with replacing(places.log) as file:
            file.write("".join(f"{line}\n" for line in kept).encode())
