"""What the tests of build and exec share: nvcc, a host program, and a GPU that may be a stand-in."""

import functools
import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from support import ROOT, Case

HERE = Path(__file__).resolve().parent
EXAMPLES = ROOT / "examples/inject"
NVCC = os.environ["NVCC"]
PTXAS = Path(NVCC).with_name("ptxas")
KERNELS = HERE / "kernels.cu"
FILL_INT, FILL_SHORT = "_ZN1n4fillIiEEvPT_", "_ZN1n4fillIsEEvPT_"
FIRST, SECOND = "101 105 109 113", "107 110 113 116"


def ptx(body, name="mine", parameters=".param .u64 out", before="", target="sm_75"):
    """A module whose kernel stores `x` for each thread. Its body is on line 7."""
    return f""".version 8.0
.target {target}
.address_size 64
{before}
.visible .entry {name}({parameters})
{{ .reg .u32 i, x, y; .reg .u64 to; mov.u32 i, %tid.x;
{body}
ld.param.u64 to, [out]; mad.wide.u32 to, i, 4, to; st.u32 [to], x; }}
"""


def sass(body, name="mine", before=""):
    """The same in machine code, which stores R4 and has the thread's index in R0."""
    return f"""{before}
.kernel {name}
.param .u64 out
    S2R R0, SR_TID.X;
    ULDC.64 UR4, global_descriptor;
{body}
    LDC.64 R2, out;
    IMAD.WIDE R2, R0, 4, R2;
    STG.E desc[UR4][R2.64], R4;
    EXIT;
"""


@functools.cache
def compiled(*flags):
    """kernels.cu, as plain nvcc compiles it."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([NVCC, KERNELS, "-o", f"{folder}/out", *flags], check=True, timeout=120)
        return Path(folder, "out").read_bytes()


class InjectionCase(Case):
    def setUp(self):
        super().setUp()
        self.temporary = self.folder.with_name("temporary")
        self.temporary.mkdir()
        self.host = self.program.with_name("inject_host")
        self.environment |= {"TMPDIR": str(self.temporary), "CUDA_CACHE_DISABLE": "1"}
        # The preloaded library brings the sanitizer's own into programs that do not expect it, such as ptxas.
        self.environment["ASAN_OPTIONS"] += ":verify_asan_link_order=0"
        ptxas = self.folder.with_name("ptxas")
        ptxas.write_text(f'#!/bin/sh\nLD_PRELOAD= exec {shlex.quote(str(PTXAS))} "$@"\n')
        ptxas.chmod(0o755)
        self.environment["PTXLAB_PTXAS"] = str(ptxas)
        if self.engine == "emulated":
            self.environment |= {"LD_LIBRARY_PATH": str(self.program.with_name("fake_driver")), "FAKE_DRIVER_SASS": "1"}

    def tearDown(self):
        self.assertEqual([path.name for path in self.temporary.glob("ptxlab-*")], [])

    def call(self, *command, status=0):
        result = subprocess.run(
            command, cwd=self.folder, env=self.environment, capture_output=True, text=True, timeout=120
        )
        self.assertEqual(result.returncode, status, result)
        return result

    def build(self, *arguments, status=0):
        """nvcc's arguments follow "--"."""
        at = arguments.index("--") + 1
        return self.ptxlab("build", *arguments[:at], NVCC, *arguments[at:], status=status)

    def results(self, image, *steps):
        return self.call(self.host, "linked", "data", image, *steps).stdout.splitlines()

    def embedded(self, program):
        """The first fatbin with code in it, of a program or an object."""
        self.call("objcopy", "-O", "binary", "--only-section=.nv_fatbin", program, "section")
        rest, parts = self.read("section"), []
        while rest:
            size = 16 + int.from_bytes(rest[8:16], "little")
            parts, rest = [*parts, rest[:size]], rest[size:].lstrip(b"\0")
        return self.write("embedded.fatbin", max(parts, key=len))

    def exec(self, options, *arguments, status=0):
        return self.ptxlab("exec", *options.split(), "--", self.host, *arguments, status=status)

    def edit(self, name, old, new):
        text = self.read(name).decode()
        self.assertIn(old, text)
        self.write(name, text.replace(old, new))
