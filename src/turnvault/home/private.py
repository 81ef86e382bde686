"""Creating files that only their owner can read, since transcripts hold secrets."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedWriter

TEMPORARY_SUFFIX = ".turnvault-tmp"


def make_folder(path: str) -> None:
    """Like `os.makedirs`, which gives the mode to the last folder only."""
    if not os.path.isdir(path):
        if (parent := os.path.dirname(path)) not in (path, ""):
            make_folder(parent)
        os.makedirs(path, 0o700, exist_ok=True)


def opener(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


@contextmanager
def replacing(path: str, mode: int = 0o600, durable: bool = True) -> Iterator[BufferedWriter]:
    """A new file that takes the place of `path`, whole, only if the block ends well."""
    folder = os.path.dirname(path) or "."
    make_folder(folder)
    temporary = os.path.join(folder, f".{os.urandom(6).hex()}{TEMPORARY_SUFFIX}")
    try:
        with open(temporary, "xb", opener=opener) as file:
            yield file
            file.flush()
            if durable:
                os.fsync(file.fileno())
        os.chmod(temporary, mode)
        os.replace(temporary, path)
        if durable:
            sync_folder(folder)
    finally:
        with suppress(FileNotFoundError):
            os.remove(temporary)


def sync_folder(folder: str) -> None:
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def remove_leftovers(folder: str) -> None:
    """Delete what a killed `replacing` left. Call it only while no other writer of ours can be at work there."""
    for name in os.listdir(folder):
        if name.endswith(TEMPORARY_SUFFIX):
            os.remove(os.path.join(folder, name))
