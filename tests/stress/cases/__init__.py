"""What limits.py tries, a file for each subject."""

from . import data, debugger, formulas, ptx, quick, sass, simulator

CASES = [case for subject in (ptx, quick, simulator, sass, formulas, data, debugger) for case in subject.CASES]
