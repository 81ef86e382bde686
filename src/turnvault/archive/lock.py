"""The one lock that every writer takes. The system releases it when its holder dies, so it is never stale."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from turnvault.home.private import opener


@contextmanager
def exclusive(path: str) -> Iterator[tuple[int, ...]]:
    """Wait for the lock. Yields the descriptors that a child must inherit to share it."""
    with open(path, "ab", opener=opener) as file:
        if sys.platform == "win32":
            import msvcrt

            while True:
                try:
                    msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
                    break
                except PermissionError:
                    time.sleep(0.05)
            yield ()
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX)
            try:
                yield (file.fileno(),)
            finally:  # closing is not enough: a daemon that git started, such as ssh's, may hold the descriptor
                fcntl.flock(file, fcntl.LOCK_UN)
