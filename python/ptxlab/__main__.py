"""Runs the `ptxlab` command that belongs to the library in use."""

import os
import signal
import sys
from pathlib import Path

from ._library import LIBRARY_PATH, PREFIX


def main() -> None:
    folder = Path(LIBRARY_PATH).parent
    # A build has it beside the library. An installation has the library in lib, or one level below that.
    folders = [folder, folder / "../bin", folder / "../../bin"] if os.sep in LIBRARY_PATH else []
    programs = (place / "ptxlab" for place in [*folders, PREFIX / "bin"])
    program = next((str(path) for path in programs if path.is_file()), None)
    if not program:
        sys.exit(f"ptxlab: error: there is no ptxlab command with {LIBRARY_PATH}; build it, or install ptxlab with pip")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the command would inherit that.
    try:
        os.execv(program, [program, *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"ptxlab: error: cannot run {program}: {error.strerror}")


if __name__ == "__main__":
    main()
