"""Usage: main.py [cuda | ENGINE]

Uses the installed package as a stranger would; with `cuda`, on a CUDA source that includes a device header.
"""

import sys

import numpy as np
import ptxlab

PTX = """.version 8.0
.target sm_75
.address_size 64
.entry k(.param .u64 out) { .reg .u64 %a; ld.param.u64 %a, [out]; st.u32 [%a], 42; }
"""
CUDA = "#include <ptxlab/channel.cuh>\n__global__ void k(unsigned *out) { *out = 6 * 7; }\n"

out = np.zeros(1, "u4")
choice = sys.argv[1] if sys.argv[1:] else "auto"
module = ptxlab.load(CUDA, language="cuda") if choice == "cuda" else ptxlab.load(PTX)
taken = module.kernel()(out, grid=1, block=1, engine="auto" if choice == "cuda" else choice)
assert choice in (taken, "auto", "cuda")
assert "site-packages" in ptxlab.__file__
assert out[0] == 42
