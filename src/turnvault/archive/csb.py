"""Bringing in a claude-session-backup repository: plain files, one version per commit."""

import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO

from msgspec import Struct
from msgspec.structs import replace

from turnvault import progress
from turnvault.archive.archive import Archive
from turnvault.archive.git import Git
from turnvault.archive.label import Label
from turnvault.archive.model import Manifest, is_safe_path
from turnvault.archive.policy import Policy
from turnvault.archive.snapshot import Keeper
from turnvault.errors import ArchiveError, NotFoundError
from turnvault.home.config import read_config
from turnvault.home.naming import is_main_transcript, session_of

_SOURCE, _TIP = "Imported-From", "Imported-Up-To"
_SCRATCH_REF = "refs/importing"


class Imported(Struct):
    commits: int = 0
    versions: int = 0
    sessions: int = 0
    skipped: list[str] = []
    dry_run: bool = False


class _Step(Struct):
    commit: str
    when: str
    subject: str
    changes: list[tuple[str, str, bool]] = []  # path, blob, and whether it is executable


def import_csb(archive: Archive, repository: str, dry_run: bool) -> Imported:
    """Its commits become a line of their own, merged into ours. A second import adds only what is new."""
    source = Git(next(filter(os.path.exists, [os.path.join(repository, ".git")]), repository))
    result = Imported(dry_run=dry_run)
    if dry_run:
        _count(_steps(archive, source, _already_imported(archive), result), result)
        return result
    with archive.locked():
        done = _already_imported(archive)
        steps = _steps(archive, source, done, result)
        _count(steps, result)
        if steps:
            _write(archive, source, steps, done)
    return result


def _already_imported(archive: Archive) -> dict[str, str]:
    """Our commit for each of theirs, newest first."""
    head = archive.head()
    found = archive.log("--topo-order", f"--grep=^{_SOURCE}: ", head) if head else []
    return {commit.trailers[_SOURCE]: commit.id for commit in found if _SOURCE in commit.trailers}


def _steps(archive: Archive, source: Git, done: dict[str, str], result: Imported) -> list[_Step]:
    try:
        log = source.run(
            *("log", "--reverse", "--topo-order", "--root", "--diff-merges=first-parent", "--raw", "--no-renames"),
            *("--no-abbrev", "--no-show-signature", "-z", "--date=raw", "--format=%H %ad %s", "HEAD", "--"),
        )
    except ArchiveError as error:
        raise NotFoundError(f"{source.directory} is not a git repository with commits. {error}") from error
    policy, steps, skipped = Policy(read_config(archive.places).exclude), [], set()
    fields = iter(log.decode("utf-8", "replace").split("\0"))
    for field in filter(None, (each.lstrip("\n") for each in fields)):
        if not field.startswith(":"):
            commit, seconds, zone, subject = field.split(" ", 3)
            steps.append(_Step(commit, f"{seconds} {zone}", subject))
            continue
        _, mode, _, blob, _ = field.split()
        path = next(fields).removeprefix(".claude/")  # the repository may have been the whole home folder
        if mode.startswith("100") and is_safe_path(path) and policy.allows(path):
            steps[-1].changes.append((path, blob, mode == "100755"))
        elif mode != "000000":
            skipped.add(path)
    result.skipped = sorted(skipped)[:100]
    if not any(path.startswith("projects/") for step in steps for path, _, _ in step.changes):
        raise NotFoundError(f"No commit in {source.directory} has a projects/ folder, so it is not a csb repository.")
    return [step for step in steps if step.changes and step.commit not in done]


def _count(steps: list[_Step], result: Imported) -> None:
    paths = [path for step in steps for path, _, _ in step.changes]
    result.commits, result.versions = len(steps), len(paths)
    result.sessions = len({session_of(path) for path in paths if is_main_transcript(path)})


def _write(archive: Archive, source: Git, steps: list[_Step], done: dict[str, str]) -> None:
    head, parent = archive.head(), next(iter(done.values()), None)
    ours, theirs = archive.objects.manifest(head), archive.objects.manifest(parent)
    with archive.writing(rewrite=True) as writer, _blobs(source) as fetch:
        keeper = Keeper(writer, archive.objects, ours.removed)
        for number, step in enumerate(steps, 1):
            new = theirs.copy()
            for path, blob, is_executable in step.changes:
                stream, size = fetch(blob)
                time, mode = int(step.when.split()[0]) * 10**9, 0o700 if is_executable else 0o600
                if saved := keeper.keep(path, stream, size, new.get(path), time, mode):
                    new.put(path, replace(saved, gone=True))
            message = keeper.mask(f"{step.subject}\n\n{_SOURCE}: {step.commit}\n")
            parent = writer.commit(theirs, new, message, [parent] if parent else [], step.when, _SCRATCH_REF)
            theirs = new
            progress.report("Importing", number, len(steps))
        label = Label("import-csb", trailers={_TIP: steps[-1].commit})
        base = ours if head else theirs
        writer.commit(base, _merged(base, theirs), label.message(), [each for each in (head, parent) if each])
    archive.git.run("update-ref", "-d", _SCRATCH_REF)


def _merged(ours: Manifest, theirs: Manifest) -> Manifest:
    """Ours wins, unless it has nothing on disk and theirs is the later. A larger version of theirs stays in reach."""
    merged = ours.copy()
    for path, saved in theirs.items():
        own = ours.get(path)
        if own is None or (own.gone and own.mtime_ns < saved.mtime_ns and own.best.size <= saved.best.size):
            merged.put(path, saved)
        elif is_main_transcript(path) and session_of(path) not in ours.ledgers:
            if saved.best.size > (own.fuller or own.version).size:
                merged.put(path, replace(own, fuller=saved.best, stub=own.version.size * 2 < saved.best.size))
    return merged


@contextmanager
def _blobs(source: Git) -> Iterator[Callable[[str], tuple[IO[bytes], int]]]:
    """Their blobs can be hundreds of megabytes, so each goes through a file."""
    with source.start("cat-file", "--batch", errors=subprocess.DEVNULL) as process, tempfile.TemporaryFile() as file:

        def fetch(blob: str) -> tuple[IO[bytes], int]:
            assert process.stdin and process.stdout
            process.stdin.write(f"{blob}\n".encode())
            process.stdin.flush()
            header = process.stdout.readline().split()
            size = int(header[2]) if len(header) == 3 else -1
            file.seek(0)
            file.truncate()
            while data := process.stdout.read(min(max(size - file.tell(), 0), 1 << 20)):
                file.write(data)
            if file.tell() != size or process.stdout.read(1) != b"\n":
                raise ArchiveError(f"Object {blob} in {source.directory} is damaged, so nothing was imported.")
            return file, size

        yield fetch
