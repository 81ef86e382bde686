"""Whether an access is to the file asked about, which may be reached through a worktree or a symlink."""

import os
from functools import cache

from turnvault.home.naming import absolute

_NO_MATCH = (False, None)


class FileQuery:
    def __init__(self, query: str, anchor: str | None) -> None:
        self._real_folder = cache(_real_folder)
        self._lowered = query.lower()
        self._anchors = self._forms(absolute(anchor)) if anchor else []
        self._query_forms = self._forms(query)
        self._logical = self._inside_anchor(self._query_forms)
        self.match = cache(self._match)

    def _match(self, raw: str) -> tuple[bool, str | None]:
        """Whether the access matches, and its logical path."""
        if not self._query_forms and self._lowered not in raw.lower():  # spares a look at the disk
            return _NO_MATCH
        forms = self._forms(raw)
        is_same = any(form in self._query_forms for form in forms)
        if not is_same and self._logical is None and self._lowered not in raw.lower():
            return _NO_MATCH
        logical = self._inside_worktree(forms) or self._inside_anchor(forms)
        if is_same:
            return True, logical or self._logical
        return (True, logical) if self._logical in (None, logical) else _NO_MATCH

    def _inside_anchor(self, forms: list[str], below: str = "") -> str | None:
        for form in forms:
            for anchor in self._anchors:
                prefix = anchor.rstrip("/") + "/" + below
                if form.startswith(prefix) and len(form) > len(prefix):
                    return form[len(prefix) :]
        return None

    def _inside_worktree(self, forms: list[str]) -> str | None:
        return (self._inside_anchor(forms, ".claude/worktrees/") or "").partition("/")[2] or None

    def _forms(self, path: str) -> list[str]:
        """Normalised, and with symlinks resolved as far as it exists. A relative path has none."""
        if path[1:3] in (":\\", ":/"):
            return [absolute(path).replace("\\", "/")]
        if not path.startswith("/") or "\0" in path:
            return []
        normal = os.path.normpath(path).replace(os.sep, "/")
        folder, _, name = normal.rpartition("/")
        real_folder, exists = self._real_folder(folder or "/")
        real = f"{real_folder}/{name}"
        return [normal, os.path.realpath(real) if exists and os.path.islink(real) else real]


def _real_folder(folder: str) -> tuple[str, bool]:
    real = os.path.realpath(folder)
    return real.replace(os.sep, "/").rstrip("/"), os.path.isdir(real)
