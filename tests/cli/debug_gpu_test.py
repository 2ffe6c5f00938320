"""Breakpoints that the GPU's interpreter finds."""

import os
import re

from debug_support import BLOCK_SUM, COLLATZ, DebugCase, line_of, printed, stops
from support import FAILED, FIRST_BODY_LINE, SAXPY, SPIN, module

# The simulated driver runs the interpreter on the cpu engine, which takes too long for a million threads.
BLOCKS = 8 if "fake_driver" in os.environ.get("LD_LIBRARY_PATH", "") else 8192
THREADS = BLOCKS * 128
SUM_ARGUMENTS = ["--grid", BLOCKS, "--block", 128, f"rand:f32:{THREADS}", f"out:f32:{BLOCKS}"]
SAXPY_ARGUMENTS = ["--grid", BLOCKS, "--block", 128, THREADS, 2.5, f"rand:f32:{THREADS}", f"rand:f32:{THREADS}"]
AGREEMENT = "The cpu engine computes the same."


def comparable(answer):
    """Less what only the GPU says, and addresses."""
    return [line for line in answer.splitlines() if not re.search("The GPU stopped|^%address", line)]


class OnTheCard(DebugCase):
    def assert_like_the_cpu_engine(self, source, arguments, commands, gpu_stops):
        answer = self.debug(source, arguments, commands)
        self.assertEqual(answer.count(AGREEMENT), gpu_stops, answer[:2000])
        self.assertEqual(comparable(answer), comparable(self.debug(source, arguments, commands, engine="cpu")))
        return answer

    def test_one_thread_of_a_million(self):
        wanted = THREADS - 333
        commands = (
            f"break {line_of(SAXPY, 'st.f32')} if %i == {wanted}; run; p %i; info registers; lanes %sum; back 3; p %y"
        )
        arguments = [*SAXPY_ARGUMENTS, f"out:f32:{THREADS}:result.bin"]
        self.assertEqual(printed(self.assert_like_the_cpu_engine(SAXPY, arguments, commands, 1))[0], str(wanted))

    def test_a_stop_between_barriers_and_the_way_on(self):
        condition = f"%half == 8 && %sum > 0.5 && (%block == 2 || %block == {BLOCKS - 2})"
        commands = f"b {line_of(BLOCK_SUM, 'add.f32')} if {condition}; run; "
        commands += "lanes %addend; x/128 partial; c; s; set %sum = 99; c"
        self.assert_like_the_cpu_engine(BLOCK_SUM, SUM_ARGUMENTS, commands, 2)

    def test_the_earliest_of_many_warps_is_shown(self):
        commands = "b TRIPLE if %value > 500; run; backtrace; lanes %value; p %n; finish"
        self.assert_like_the_cpu_engine(COLLATZ, ["--grid", BLOCKS, "--block", 32, f"out:u32:{THREADS}"], commands, 1)

    def test_a_stop_that_only_the_gpu_comes_to(self):
        source = module(
            ".param .u64 out",
            "mov.u64 %d1, %globaltimer; setp.lt.u64 %p, %d1, 1000000; @%p ret; mov.u32 %r0, %tid.x;\n"
            "ld.param.u64 %d0, [out]; red.add.u32 [%d0], %r0;",
        )
        result = self.session(
            source,
            ["--block", 4, "out:u32:1"],
            f"b {FIRST_BODY_LINE + 1} if %r0 == 3; run; p %r0; step; c",
            status=FAILED,
        )
        self.assertEqual((printed(result.stdout), stops(result.stdout)), (["3"], [FIRST_BODY_LINE + 1]))
        self.assertIn("cannot step", result.stderr)
        self.assertEqual(result.stdout.splitlines()[-1], "6")

    def test_an_endless_loop_is_stopped(self):
        answer = self.debug(SPIN, ["--timeout", 2, "out:u32:1"], "run; set u32[flag] = 5; continue", status=FAILED)
        self.assertIn("Still running", answer)
        self.assertEqual(answer.splitlines()[-1], "5")

    def test_output_is_printed_once(self):
        self.write("hello.cu", '#include <cstdio>\n__global__ void k() {\nprintf("block %d\\n", blockIdx.x);\n}\n')
        answer = self.debug("hello.cu", ["--grid", 3], "break 4 if %ctaid.x == 1; run; continue")
        self.assertEqual(re.findall(r"^block (\d)$", answer, re.MULTILINE), ["0", "1", "2"])
