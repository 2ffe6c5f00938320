"""Usage: main.py PTXLAB ENGINE MODULE...

Runs the tests of each MODULE against the program PTXLAB. An ENGINE that needs a GPU is skipped without one.
"""

import sys
import unittest
from pathlib import Path

import support

SKIPPED = 77

support.Case.program = Path(sys.argv[1]).resolve()
support.Case.engine = sys.argv[2]
if support.Case.engine not in ("cpu", "quick-cpu") and not support.has_gpu():
    print("skipped: no GPU")
    sys.exit(SKIPPED)
unittest.main(module=None, argv=sys.argv[:1] + sys.argv[3:])
