"""Usage: main.py PTXLAB emulated|gpu MODULE...

Runs the tests of each MODULE against the program PTXLAB, on the stand-in driver or on an sm_90 GPU.
"""

import subprocess
import sys
import unittest
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "cli"))
import support

SKIPPED = 77

support.Case.program = Path(sys.argv[1]).resolve()
support.Case.engine = sys.argv[2]
if sys.argv[2] == "gpu" and not (support.has_gpu() and b"sm_90" in subprocess.check_output([sys.argv[1], "doctor"])):
    print("skipped: no sm_90 GPU")
    sys.exit(SKIPPED)
unittest.main(module=None, argv=sys.argv[:1] + sys.argv[3:])
