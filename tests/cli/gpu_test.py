"""How the command moves between engines on a GPU."""

import json
import struct

from support import COUNT, DECLINED, HEADER, SAXPY, SAXPY_ARGUMENTS, Case, kernel
from tools_test import MULTIPLY_ADD


class Engines(Case):
    def engines(self, *arguments):
        result = self.launch(*arguments, "--stats", "stats.json")
        return result.stdout, [stretch["engine"] for stretch in json.loads(self.read("stats.json"))["engines"]]

    def test_compile_fills_the_cache_for_auto(self):
        interpreted, engines = self.engines(SAXPY, *SAXPY_ARGUMENTS)
        self.assertEqual(engines, ["interp"])
        self.ptxlab("compile", SAXPY, "-o", "saxpy.cubin")
        self.assertEqual(self.engines(SAXPY, *SAXPY_ARGUMENTS), (interpreted, ["native"]))
        self.assertEqual(self.engines(SAXPY, *SAXPY_ARGUMENTS, "--no-cache"), (interpreted, ["interp"]))

    def test_a_long_run_moves_to_native_and_loses_no_launch(self):
        between = ["quick"] if "quick   ready" in self.ptxlab("doctor").stdout else []
        result = self.engines(COUNT, "out:u32:1", "--block", 32, "--repeat", 200_000)
        self.assertEqual(result, (f"{32 * 200_000}\n", ["interp", *between, "native"]))

    def test_auto_passes_over_an_engine_that_declines(self):
        body = """mov.b32 %r0, 0; movmatrix.sync.aligned.m8n8.trans.b16 %r1, %r0;
            add.u32 %r1, %r1, 7; ld.param.u64 %d0, [p]; st.u32 [%d0], %r1;"""
        line = [self.write("tensor.ptx", HEADER + kernel(".param .u64 p", body)), "--block", 32, "out:u32:1"]
        self.assert_says(self.ptxlab("run", *line, "--engine", "interp", status=DECLINED), "tensor.ptx:6:", "movmatrix")
        self.assertEqual(self.engines(*line), ("7\n", ["native"]))

    def test_only_fmad_fuses(self):
        # (1 + 2^-13)^2 is 1 + 2^-12 + 2^-26, and a separate multiply rounds the last term away.
        self.write("k.ptx", MULTIPLY_ADD)
        self.write("in.bin", struct.pack("<4f", 1 + 2**-13, 1 + 2**-13, -1 - 2**-12, 0))
        for options, expected in (["interp"], 0), (["native"], 0), (["native", "--fmad"], 2**-26):
            self.ptxlab("run", "k.ptx", "inout:in.bin:out.bin", "--engine", *options)
            self.assertEqual(struct.unpack_from("<f", self.read("out.bin"))[0], expected)
