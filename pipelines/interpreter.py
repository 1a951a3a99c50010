"""Spares a command the interpreter's housekeeping of the million lasting objects that its libraries bring."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# Each full collection walks them all. At Python's own threshold of 10, that adds a quarter to the time to import them.
FULL_COLLECTION_THRESHOLD = 300
LARGEST_KEPT_BYTES = 31 * 2**20  # Just under the most that M_MMAP_THRESHOLD rises to; see mallopt(3).


@contextmanager
def little_housekeeping() -> Iterator[None]:
    """If the block calls `sys.exit`, the process ends without taking its modules apart, which can take a second.

    It still waits for its threads, and runs the exit handlers that were registered within the block.
    """
    status: object = None

    @atexit.register  # now, since the first to be registered is the last to run
    def leave() -> None:
        if isinstance(status, int):
            with suppress(OSError):  # such as a closed pipe, which the usual exit deals with
                for stream in filter(None, (sys.stdout, sys.stderr)):
                    stream.flush()
                os._exit(status)

    # glibc hands large blocks back to the kernel, and faults them in anew, until it has seen a larger one freed.
    bytes(LARGEST_KEPT_BYTES)
    gc.set_threshold(*gc.get_threshold()[:2], FULL_COLLECTION_THRESHOLD)
    try:
        yield
    except SystemExit as ending:
        status = ending.code
        raise
