"""The bare repository: creating it, locking it, and finding its commits."""

import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from msgspec import Struct

from turnvault.archive.git import MAIN, Git
from turnvault.archive.lock import exclusive
from turnvault.archive.model import Manifest
from turnvault.archive.objects import Objects
from turnvault.archive.writer import Writer, writing
from turnvault.errors import ArchiveError, NotFoundError
from turnvault.home.places import Places
from turnvault.home.private import make_folder, sync_folder
from turnvault.home.walk import Warn, files_under

MACHINES = "refs/remotes/machines/"
_MAX_PACKS = 40
_DEBRIS = re.compile(r"(.*/)?(\.?tmp[_-].*|fast_import_crash_.*|.*\.(lock|keep))")
_TRAILER = re.compile(r"^([A-Z][\w-]+): (.*)$", re.MULTILINE)


class Commit(Struct):
    id: str
    parents: list[str]
    when: str  # seconds and zone, as git writes them
    message: str

    @property
    def time(self) -> int:
        return int(self.when.split()[0])

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]

    @property
    def trailers(self) -> dict[str, str]:
        return dict(_TRAILER.findall(self.message.rpartition("\n\n")[2]))


class Archive:
    def __init__(self, places: Places) -> None:
        self.places = places
        self.git = Git(places.archive)
        self.objects = Objects(self.git)
        self._is_locked = False

    def __enter__(self) -> "Archive":
        return self

    def __exit__(self, *_: object) -> None:
        self.objects.close()

    @property
    def exists(self) -> bool:
        return os.path.isdir(self.places.archive)

    def require(self) -> None:
        if not self.exists:
            raise NotFoundError(f"There is no archive at {self.places.archive} yet. Run `turnvault setup` or `backup`.")

    def heads(self) -> dict[str, str]:
        """The newest commit of our own branch, and of each pulled machine's, by ref."""
        if not self.exists:
            return {}
        listed = self.git.text("for-each-ref", "--format=%(refname) %(objectname)", MAIN, MACHINES)
        heads = dict(line.split() for line in listed.splitlines())
        if MAIN not in heads and os.path.exists(os.path.join(self.places.archive, MAIN)):
            raise ArchiveError(f"The branch {MAIN} in {self.places.archive} is damaged. Run `turnvault verify`.")
        return heads

    def head(self) -> str | None:
        return self.heads().get(MAIN)

    def manifest(self) -> Manifest:
        return self.objects.manifest(self.head())

    def find_commit(self, name: str) -> str:
        self.require()
        found = self.git.text("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}", allow=1)
        if not found:
            raise NotFoundError(f"The archive has no commit {name!r}. `turnvault history SESSION` lists commits.")
        return found

    def log(self, *arguments: str) -> list[Commit]:
        output = self.git.run("log", "-z", "--date=raw", "--format=%H%n%P%n%cd%n%B", *arguments)
        fields = (item.split("\n", 3) for item in output.decode("utf-8", "replace").split("\0") if item)
        return [Commit(name, parents.split(), when, message) for name, parents, when, message in fields]

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Wait to be the only writer. Creates the archive if need be, and clears up after a killed writer."""
        if self._is_locked:
            yield
            return
        make_folder(self.places.data)
        with exclusive(os.path.join(self.places.data, "lock")) as descriptors:
            self._is_locked, self.git.shared_descriptors = True, descriptors
            try:
                if not self.exists:
                    self._create()
                self._remove_debris()
                yield
            finally:
                self._is_locked, self.git.shared_descriptors = False, ()

    def writing(self, rewrite: bool = False) -> AbstractContextManager[Writer]:
        assert self._is_locked
        return writing(self.git, self.objects, rewrite)

    def tidy(self, warn: Warn) -> None:
        """Each write adds a pack. Merging them geometrically leaves the large, old ones alone."""
        packs = os.listdir(os.path.join(self.places.archive, "objects", "pack"))
        if sum(name.endswith(".pack") for name in packs) > _MAX_PACKS:
            try:
                self.git.run("repack", "-dq", "--geometric=2", "--depth=10", "--threads=1", "--window-memory=32m")
            except ArchiveError as error:
                warn(f"Everything is saved, but the archive's packs could not be merged. {error}")

    def _create(self) -> None:
        import shutil

        unfinished = Git(self.places.archive + ".new")
        unfinished.shared_descriptors = self.git.shared_descriptors
        shutil.rmtree(unfinished.directory, ignore_errors=True)
        unfinished.run("init", "--quiet", "--bare", "--template=", "--initial-branch=main")
        for _, path in files_under(unfinished.directory, lambda _: None):
            with open(path, "ab") as file:
                os.fsync(file.fileno())
        os.rename(unfinished.directory, self.places.archive)
        sync_folder(self.places.data)

    def _remove_debris(self) -> None:
        files = dict(files_under(self.places.archive, lambda _: None))
        for name, path in files.items():
            if _DEBRIS.fullmatch(name) and (name.endswith(".lock") or not name.startswith("refs/")):
                os.remove(path)
            elif name.endswith(".pack") and name.removesuffix("pack") + "idx" not in files:
                with suppress(ArchiveError):  # git overlooks a pack with no index, but it may be the only copy
                    self.git.run("index-pack", path)
