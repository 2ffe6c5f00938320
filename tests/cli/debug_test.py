"""The commands of `ptxlab debug`."""

import os
import pty
import select
import subprocess

from debug_support import BLOCK_SUM, COLLATZ, DebugCase, line_of, printed, stops
from support import DECLINED, FAILED, HEADER, ROOT, SAXPY, SAXPY_ARGUMENTS, SAXPY_RESULT, SPIN, module

FMA = line_of(SAXPY, "fma.rn")
WIDE_SAXPY = ["--grid", 4, "--block", 64, 256, 2, "iota:f32:256", "iota:f32:256", "out:f32:256"]
SUM_ARGUMENTS = ["--grid", 2, "--block", 128, "iota:f32:256", "out:f32:2"]
COLLATZ_ARGUMENTS = ["--block", 4, "out:u32:4"]


class Stopping(DebugCase):
    def test_a_launch_with_no_breakpoints_prints_its_outputs(self):
        answer = self.debug(SAXPY, SAXPY_ARGUMENTS, "run")
        self.assertEqual(answer.splitlines(), ["The launch has finished.", *SAXPY_RESULT])

    def test_a_breakpoint_stands_before_its_line(self):
        answer = self.debug(SAXPY, SAXPY_ARGUMENTS, f"break {FMA}; run; thread 3; print %sum; step; print %sum")
        self.assertEqual(printed(answer), ["0 (not yet written)", "8.5"])

    def test_places(self):
        first = line_of(COLLATZ, "mov.u32 %block")
        answer = self.debug(COLLATZ, COLLATZ_ARGUMENTS, f"b {first - 1}; b DONE; b advance; run; c; delete 3; c")
        self.assertEqual(stops(answer), [first, line_of(COLLATZ, "and.b32"), line_of(COLLATZ, "DONE:") + 1])

    def test_warps_and_blocks_come_in_order(self):
        answer = self.debug(SAXPY, WIDE_SAXPY, f"break {FMA}; run; p %i; c; p %i; c; p %i; c 3; p %i")
        self.assertEqual(printed(answer), ["0", "32", "64", "160"])

    def test_a_condition_chooses_the_thread(self):
        answer = self.debug(SAXPY, WIDE_SAXPY, f"break {FMA} if %x * a == 402 && %i % 2; run; p %tid.x; p %ctaid.x")
        self.assertEqual(printed(answer), ["9", "3"])

    def test_a_thread_that_lags_is_brought_to_the_same_line(self):
        answer = self.debug(SAXPY, WIDE_SAXPY, f"break {FMA}; run; thread 40; p %x; block 2; p %x; delete; c")
        self.assertEqual(printed(answer), ["40", "168"])
        self.assertEqual(answer.splitlines()[-256:], [str(3 * i) for i in range(256)])

    def test_watchpoints_name_the_thread_that_wrote(self):
        answer = self.debug(
            BLOCK_SUM, SUM_ARGUMENTS, "watch partial[70]; watch f32[sums + 4]; run; p %thread; c; p %block"
        )
        self.assertEqual(printed(answer), ["70", "1"])
        self.assertIn(f"Old value = 0\nNew value = {sum(range(128, 256))}\n", answer)

    def test_a_fault_can_be_examined_and_mended(self):
        arguments = ["--block", 4, 4, 2.5, "iota:f32:3", "iota:f32:4", "out:f32:4"]
        result = self.session(SAXPY, arguments, "run; p %i; set %address = x; continue", status=FAILED)
        self.assertIn("out-of-bounds read", result.stderr)
        self.assertEqual(printed(result.stdout), ["3"])
        self.assertEqual(result.stdout.splitlines()[-4:], ["0", "3.5", "7", "3"])

    def test_an_endless_loop_ends_at_the_timeout(self):
        answer = self.debug(SPIN, ["--timeout", 0.1, "out:u32:1"], "run; set u32[flag] = 5; continue", status=FAILED)
        self.assertIn("Still running after 0.1 seconds", answer)
        self.assertEqual(answer.splitlines()[-1], "5")

    def test_a_deadlock_is_a_fault(self):
        source = module("", "mov.u32 %r0, %warpid;\nbar.sync %r0;")
        self.assertIn("deadlock", self.session(source, ["--block", 64], "run", status=FAILED).stderr)

    def test_blocks_may_wait_for_each_other(self):
        source = module(
            ".param .u64 count",
            "ld.param.u64 %d0, [count]; red.add.u32 [%d0], 1;\n"
            "L: ld.volatile.u32 %r0, [%d0]; setp.lt.u32 %p, %r0, 6; @%p bra L;",
        )
        self.assertEqual(self.debug(source, ["--grid", 6, "out:u32:1"], "run").splitlines()[-1], "6")


class Stepping(DebugCase):
    def test_step_next_and_finish(self):
        call = line_of(COLLATZ, "call (")
        answer = self.debug(COLLATZ, COLLATZ_ARGUMENTS, f"b {call}; run; delete; step; backtrace; finish; next 4; next")
        self.assertEqual(stops(answer), [call, line_of(COLLATZ, "and.b32"), call + 1, call, call + 1])
        self.assertRegex(answer, rf"#0 +advance at .*\n#1 +collatz at .*:{call}\n")

    def test_both_sides_of_a_branch_are_stepped(self):
        answer = self.debug(COLLATZ, COLLATZ_ARGUMENTS, f"b {line_of(COLLATZ, '@%odd')}; run; s; lanes %value; s 2")
        self.assertIn("Active lanes: 1,3.\nlane  0: 0  (waits at line", answer)
        self.assertIn(f"lane  1: 2\nlane  2: 3  (waits at line {line_of(COLLATZ, 'TRIPLE:') + 1})\n", answer)
        self.assertIn("Active lanes: 2.", answer)

    def test_a_step_over_a_barrier_runs_the_other_warps(self):
        answer = self.debug(BLOCK_SUM, SUM_ARGUMENTS, "b FOLD; run; p partial[127]; step; p partial[127]")
        self.assertEqual(printed(answer), ["0", "127"])

    def test_a_block_moves_as_one(self):
        for commands in f"b {FMA}; run; step block", f"b {FMA + 2}; start; continue block":
            answer = self.debug(SAXPY, WIDE_SAXPY, f"{commands}; info warps")
            self.assertRegex(answer, rf"=> 0 +{FMA + 2} +ready +0-31\n +1 +{FMA + 2} +ready +0-31\n$")

    def test_continuing_a_warp_passes_the_breakpoints_of_others(self):
        answer = self.debug(BLOCK_SUM, SUM_ARGUMENTS, "b FOLD; run; continue warp; p %thread; p %half")
        self.assertEqual(printed(answer), ["0", "32"])

    def test_back_undoes_registers_memory_and_edits(self):
        store = line_of(SAXPY, "st.f32")
        commands = (
            f"b {store}; run; set %sum = 7; s; p f32[result]; back; p f32[result]; p %sum; back 3; p %sum; s 3; p %sum"
        )
        answer = self.debug(SAXPY, SAXPY_ARGUMENTS, commands)
        self.assertEqual(printed(answer), ["7", "0", "7", "0 (not yet written)", "1"])

    def test_going_back_across_checkpoints(self):
        arguments = [
            "--grid",
            3000,
            "--block",
            32,
            96000,
            2,
            "iota:f32:96000",
            "iota:f32:96000",
            "out:f32:96000:out.bin",
        ]
        commands = f"b {FMA} if %i % 50000 == 7; run; c; c; rc; p %i; rc; p %i; p f32[result + 400]; rc"
        answer = self.debug(SAXPY, arguments, commands)
        self.assertEqual(printed(answer), ["50007", "7", "0"])
        self.assertIn("Nothing earlier is recorded", answer)

    def test_a_replay_prints_nothing(self):
        self.write("hello.cu", '#include <cstdio>\n__global__ void k() {\nprintf("hel" "lo\\n");\n}\n')
        answer = self.debug("hello.cu", [], "run; back; backtrace")
        self.assertEqual(answer.count("hello\n"), 1)
        self.assertIn("from hello.cu:4", answer)

    def test_cuda_lines(self):
        source = ROOT / "examples/mandelbrot.cu"
        line = line_of(source, "image[row")
        self.assertIn(f"mandelbrot.cu:{line}: image[row", self.debug(source, [8, "out:f32:1"], f"break {line}; run"))

    def test_a_cuda_line_stops_in_each_copy_and_names_are_those_of_cxx(self):
        self.write(
            "scan.cu",
            """namespace maths { __device__ __noinline__ int twice(int x) { return 2 * x; } }
            __global__ void scan(int seed) {
                __shared__ volatile int sums[8];
                sums[0] = maths::twice(seed);
                for (int i = 1; i < 4; i++) {
                    sums[i] = sums[i - 1] + 5;
                    __syncthreads();
                }
            }""",
        )
        commands = "b maths::twice; b 6; run; bt; c; p param_0; p sums[0]; c; p sums[1]; c; p sums[2]; i b; d 2; run; c"
        answer = self.debug("scan.cu", [21], commands)
        self.assertEqual(printed(answer), ["21", "42", "47", "52"])
        self.assertRegex(answer, r"#0  maths::twice\(int\) at .*\n#1  scan\(int\) at")
        self.assertRegex(answer, r"\n2   break at PTX line \d+ and 2 more\n")
        self.assertEqual(answer.count("Breakpoint 2,"), 3)
        self.assertEqual(self.debug("scan.cu", [21], "b 6; run; c; c; c", engine="quick-cpu").count("Breakpoint 1,"), 3)


class Values(DebugCase):
    def test_types(self):
        source = (
            HEADER
            + """.const .s16 table[2] = {-5, 6};
            .entry k() { .reg .b32 %r<3>; .reg .v2 .f64 %v; .reg .f16x2 %h; .local .u32 own[2];
            .shared .align 4 .b8 tile[8]; st.shared.f32 [tile+4], 0.75;
            add.f32 %r0, 0f3FC00000, 0f3F800000; sub.s32 %r1, 2, 5; mov.f64 %v.y, 0.1; mov.b32 %h, 0xc0003c00;
            st.local.u32 [own+4], 9;
            END: ret; }"""
        )
        expressions = {
            "%r0": "2.5", "%r1": "-3", "/x %r1": "0xfffffffd", "/u %r1": "4294967293", "%v.y": "0.1", "%h": "{1, -2}",
            "table[0] * table[1]": "-30", "own[1]": "9", "u32(%r0) >> 20": "1026", "%r1 == 0xfffffffd": "1",
            "1 + 2 * 3 << 1 | 1": "15", "-%r0 / 2": "-1.25", "!%r1 || ~0 < 0": "1", "const.u16[table]": "65531",
            "tile[1]": "0.75",
        }  # fmt: skip
        answer = self.debug(source, [], "b END; run; " + "; ".join(f"print {text}" for text in expressions))
        self.assertEqual(printed(answer), list(expressions.values()))

    def test_memory(self):
        answer = self.debug(BLOCK_SUM, SUM_ARGUMENTS, "b FOLD; run; x/3 partial + 8; x/2xw shared %own + 4; x/2 values")
        self.assertRegex(answer, r"0x408:\t2\t3\t4\n0x404:\t0x3f800000\t0x40000000\n0x\w+:\t0\t1\n$")

    def test_mistakes_are_explained_and_the_script_goes_on(self):
        mistakes = {
            "braek 3": "did you mean 'break'", "break 999": "no code on line 999", "break NOWHERE": "no label",
            "break 20 if %i = 3": "compare with ==", "print %nothing": "no register or variable '%nothing'",
            "print (1": "')' is missing", "print " + "(" * 100: "too deeply", "print " + "1+" * 300 + "1": "too long",
            "print %x << 1": "needs an integer", "x 0": "cannot read", "thread 4": "threads 0 to 3",
            "set n = 1": "not a register", "set %i = 0.5": "needs an integer", "delete 9": "no breakpoint",
        }  # fmt: skip
        result = self.session(SAXPY, SAXPY_ARGUMENTS, "; ".join(mistakes) + "; print n", status=FAILED)
        for message, phrase in zip(result.stderr.splitlines(), mistakes.values(), strict=True):
            self.assertIn(phrase, message)
        self.assertEqual(printed(result.stdout), ["4"])

    def test_scripts_as_windows_saves_them(self):
        self.assertEqual(
            printed(self.debug(SAXPY, SAXPY_ARGUMENTS, f"\ufeffb {FMA}\r\n# a comment\r\nrun\r\np %a\r\n")), ["2.5"]
        )

    def test_compiled_engines_are_declined(self):
        self.assert_says(self.session(SAXPY, SAXPY_ARGUMENTS, "", engine="native", status=DECLINED), "interp")


class Terminal(DebugCase):
    def test_editing_and_history(self):
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        command = [self.program, "debug", SAXPY, *map(str, SAXPY_ARGUMENTS)]
        environment = self.environment | {"XDG_STATE_HOME": str(self.folder)}
        with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment) as process:
            os.close(theirs)
            try:
                for keys, awaited in (b"", b"(ptxlab) "), (b"pri\t4\x1b[D3\r", b"= 34"), (b"\x10+1\r", b"= 35"):
                    os.write(ours, keys)
                    seen = b""
                    while awaited not in seen or not seen.endswith(b"(ptxlab) "):
                        self.assertTrue(select.select([ours], [], [], 60)[0], seen)
                        seen += os.read(ours, 4096)
                os.write(ours, b"quit\r")
                self.assertEqual(process.wait(60), 0)
            finally:
                process.kill()
        self.assertIn(b"34+1", self.read("ptxlab/history"))


class MachineCode(DebugCase):
    def test_a_sass_file_is_stepped_by_its_own_lines_and_names(self):
        source = ROOT / "examples/warp_sum.sass"
        line = line_of(source, "other, total, 8")
        commands = (
            f"b {line}; run; thread 3; p total; x/2 address.64; next; p other; back; thread 0; set R3 = 1000; d; c"
        )
        answer = self.debug(source, ["--block", 32, "iota:u32:32", "out:u32:1"], commands, engine="auto")
        self.assertEqual(printed(answer), [str(3 + 19), str(11 + 27)])
        self.assertEqual(stops(answer), [line, line, line + 1, line, line])
        self.assertIn(":\t3\t4\n", answer)
        self.assertEqual(answer.splitlines()[-1], str(sum(range(32)) - 16 + 1000))

    def test_quicks_code_stops_at_lines_of_the_ptx(self):
        answer = self.debug(SAXPY, SAXPY_ARGUMENTS, f"b {FMA}; run; p a; c", engine="quick-cpu")
        self.assertRegex(answer, rf"saxpy.ptx:{FMA}: fma.rn.*\n=> \d+ .*FFMA")
        self.assertEqual((printed(answer), answer.splitlines()[-4:]), (["2.5"], SAXPY_RESULT))

    def test_a_fault_in_a_cubin_is_placed_in_its_listing(self):
        self.ptxlab("asm", ROOT / "examples/add.sass", "-o", "add.cubin")
        result = self.session("add.cubin", [0, 0, 0], "run", engine="auto", status=FAILED)
        self.assertRegex(result.stderr, r"add.cubin \(as SASS\):\d+:\d+: error: out-of-bounds.*\n +LDG")
