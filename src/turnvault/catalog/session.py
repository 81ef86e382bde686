"""One session: its transcript, its subagents and its other files, wherever each of them is."""

import os
import time
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from turnvault.catalog.library import Library, Transcript
from turnvault.catalog.sources import DiskSource, HistorySource, Source, StoredSource
from turnvault.home import naming, settings
from turnvault.home.places import Places
from turnvault.home.walk import files_under
from turnvault.transcript.entry import Json

if TYPE_CHECKING:
    from turnvault.archive.model import Saved
    from turnvault.archive.shelf import Shelved

State = Literal["on-disk", "purged", "partial"]
_DAY = 86400


class Session:
    def __init__(
        self,
        places: Places,
        library: Library,
        stem: str,
        *,
        has_file: bool = False,
        has_folder: bool = False,
        shelved: "Shelved | None" = None,
        suffix: str = ".jsonl",
    ) -> None:
        """`stem` is the transcript's path without its suffix, and so the path of the session's folder."""
        self.places, self.library, self.stem, self.shelved = places, library, stem, shelved
        self.has_file, self.has_folder = has_file, has_folder
        folder, _, self.id = stem.rpartition(os.sep)
        self.project = folder.rpartition(os.sep)[2]
        self.path = stem + suffix
        self.machine = shelved.machine if shelved else None
        self.flat_agents: list[Session] = []  # old clients put subagents beside their parent

    @property
    def relative_path(self) -> str:
        return f"projects/{self.project}/{self.id}.jsonl"

    @property
    def state(self) -> State:
        if self.has_file:
            return "on-disk"
        return "purged" if not self.has_folder and self.shelved and self.shelved.main else "partial"

    def purge_in_days(self, retention_days: int) -> int | None:
        if not self.has_file:
            return None
        return max(0, round(retention_days - (time.time() - self.main.source.mtime()) / _DAY))

    @cached_property
    def main(self) -> Transcript:
        shelved = self.shelved
        if self.has_file:
            source: Source = DiskSource(self.path)
        else:
            source = self._stored(self.path, shelved.main) if shelved and shelved.main else Source(self.path)
        if shelved and shelved.ledger and (self.has_file or shelved.main):
            source = HistorySource(source, self.places, shelved.ledger)
        return Transcript(self.library, source, self.project, self.id)

    @cached_property
    def sidecars(self) -> dict[str, Source]:
        """The files of its folder, by their path in it. The archive supplies those that the disk has lost."""
        on_disk = files_under(self.stem, self.library.warn) if self.has_folder else ()
        found: dict[str, Source] = {name: DiskSource(path) for name, path in on_disk}
        for name, saved in self.shelved.sidecars().items() if self.shelved else ():
            if name not in found:
                found[name] = self._stored(os.path.join(self.stem, *name.split("/")), saved)
        return found

    @cached_property
    def agents(self) -> list[Transcript]:
        """In code-point order of file name."""
        files = [(f"{flat.id}.jsonl", flat.main.source) for flat in self.flat_agents]
        files += [(name.rpartition("/")[2], source) for name, source in self._sidecars_in("subagents/")]
        return [
            Transcript(self.library, source, self.project, self.id, agent)
            for name, source in sorted(files, key=lambda file: (file[0], file[1].name))
            if (agent := naming.agent_id(name))
        ]

    @property
    def transcripts(self) -> list[Transcript]:
        return [self.main, *self.agents]

    @cached_property
    def spilled(self) -> dict[str, Transcript]:
        """Tool outputs too large for the transcript, by file name."""
        return {
            name.rpartition("/")[2]: Transcript(self.library, source, self.project, self.id)
            for name, source in sorted(self._sidecars_in("tool-results/"), key=lambda file: file[0])
            if name.endswith(naming.SPILLED_SUFFIXES)
        }

    def agent_details(self, agent: Transcript) -> Json:
        wanted = f"/agent-{agent.agent_id}.meta.json"
        for name, source in self._sidecars_in("subagents/"):
            if name.endswith(wanted):
                return settings.parse_object(Transcript(self.library, source, self.project, self.id).content())
        return {}

    def full_output(self, result_text: str) -> str:
        """A result's whole text, if the transcript holds only its preview and the spilled file is still to be had."""
        spilled = self.spilled.get(naming.spilled_name(result_text) or "")
        return (spilled and spilled.content().decode("utf-8", "replace")) or result_text

    def _sidecars_in(self, prefix: str) -> list[tuple[str, Source]]:
        return [(name, source) for name, source in self.sidecars.items() if name.startswith(prefix)]

    def _stored(self, path: str, saved: "Saved") -> Source:
        return StoredSource(f"{self.machine}:{path}" if self.machine else path, self.places, saved)
