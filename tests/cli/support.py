"""Runs the command in a scratch folder, and makes the small files that it is given."""

import ast
import functools
import os
import re
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SAXPY = ROOT / "examples/saxpy.ptx"
SAXPY_ARGUMENTS = ["--block", 4, 4, 2.5, "iota:f32:4", "list:f32:1,1,1,1", "out:f32:4"]
SAXPY_RESULT = ["1", "3.5", "6", "8.5"]

FAILED, USAGE, DECLINED = 1, 2, 3

HEADER = ".version 8.0\n.target sm_75\n.address_size 64\n"
REGISTERS = ".reg .pred %p; .reg .b16 %h; .reg .b32 %r<8>; .reg .b64 %d<8>; .reg .f32 %f<4>;"
FIRST_BODY_LINE = 6


def kernel(parameters, body, name="k"):
    return f".visible .entry {name}({parameters})\n{{ {REGISTERS}\n{body}\n}}\n"


def module(parameters, body):
    return HEADER + kernel(parameters, body)


SPIN = module(
    ".param .u64 flag", "ld.param.u64 %d0, [flag];\nL: ld.volatile.u32 %r0, [%d0]; setp.eq.u32 %p, %r0, 0; @%p bra L;"
)
COUNT = module(".param .u64 total", "ld.param.u64 %d0, [total]; red.add.u32 [%d0], 1;")
COPY = module(
    ".param .u64 size, .param .u64 source, .param .u64 target",
    """ld.param.u64 %d0, [size]; ld.param.u64 %d1, [source]; ld.param.u64 %d2, [target];
    L: setp.eq.u64 %p, %d0, 0; @%p ret;
    ld.u8 %h, [%d1]; st.u8 [%d2], %h;
    sub.u64 %d0, %d0, 1; add.u64 %d1, %d1, 1; add.u64 %d2, %d2, 1; bra L;""",
)


def npy(descr, shape, data, fortran_order=False):
    header = repr({"descr": descr, "fortran_order": fortran_order, "shape": shape}).encode() + b"\n"
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + data


def parse_npy(file):
    """Gives (descr, shape, data), and holds the file to the format's rules."""
    start = 10 + struct.unpack_from("<H", file, 8)[0]
    header = ast.literal_eval(file[10:start].decode())
    assert file[:8] == b"\x93NUMPY\1\0" and start % 64 == 0 and file[start - 1] == ord("\n")
    assert header["fortran_order"] is False
    return header["descr"], header["shape"], file[start:]


@functools.cache
def has_gpu():
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"PTXLAB_CACHE_DIR": cache}
        report = subprocess.check_output([Case.program, "doctor"], text=True, env=environment)
    return re.search(r"^GPU +(found|missing)", report, re.MULTILINE)[1] == "found"


class Case(unittest.TestCase):
    program = None
    engine = None

    def setUp(self):
        scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name) / "work"
        self.folder.mkdir()
        self.cache = Path(scratch.name) / "cache"
        self.environment = os.environ | {
            "PTXLAB_CACHE_DIR": str(self.cache),
            "TERM": "xterm",
            # A sanitizer's report must not pass for one of the command's own failures.
            "ASAN_OPTIONS": "exitcode=99:allocator_may_return_null=1:protect_shadow_gap=0",
            "UBSAN_OPTIONS": "exitcode=99",
        }

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    def read(self, name):
        return (self.folder / name).read_bytes()

    def ptxlab(self, *arguments, status=0, **options):
        """`status` is the exit status expected, or a tuple of those allowed."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        command = [self.program, *map(str, arguments)]
        result = subprocess.run(
            command, cwd=self.folder, env=self.environment, errors="surrogateescape", timeout=120, **options
        )
        self.assertIn(result.returncode, status if isinstance(status, tuple) else (status,), result)
        return result

    def launch(self, source, *arguments, **options):
        """`source` is a path, or the text of a PTX file."""
        path = self.write("kernel.ptx", source) if "\n" in str(source) else source
        return self.ptxlab("run", "--engine", self.engine, path, *arguments, **options)

    def values(self, source, *arguments):
        return self.launch(source, *arguments).stdout.splitlines()

    def assert_says(self, result, *phrases):
        """A failure prints no results, and its message holds each phrase."""
        self.assertFalse(result.stdout)
        for phrase in phrases:
            self.assertIn(phrase, result.stderr)
