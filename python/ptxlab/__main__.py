"""Runs the `ptxlab` command that the package contains."""

import os
import signal
import sys

from ._library import PREFIX


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the command would inherit that.
    program = str(PREFIX / "bin" / "ptxlab")
    os.execv(program, [program, *sys.argv[1:]])


if __name__ == "__main__":
    main()
