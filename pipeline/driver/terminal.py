"""How the commands treat their standard output, which may be narrow, closed or full."""

import errno
import io
import os
import sys
from argparse import Namespace
from collections.abc import Callable


def run_command(name: str, command: Callable[[Namespace], int], options: Namespace) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors in ("strict", "surrogateescape"):
        # Reports quote the user's source, which the terminal's encoding may not hold.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status = command(options)
        print(end="", flush=True)
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.ENOSPC):
            raise
        # A reader such as `head` may leave without a word.
        if error.errno == errno.ENOSPC:
            print(f"{name}: cannot write the output: {error.strerror}", file=sys.stderr)
        # Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return status
