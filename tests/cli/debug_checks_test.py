"""What the debugger notices by itself: races, uninitialised reads, and the counts for each line."""

import re

from debug_support import BLOCK_SUM, COLLATZ, TRANSPOSE, DebugCase, line_of
from support import FIRST_BODY_LINE, module

# %r1 is the thread's own cell, and %r2 that of the thread whose number differs by `distance`.
CELLS = ".shared .u32 cells[65]; mov.u32 %r0, %tid.x; mov.u32 %r3, cells; mad.lo.u32 %r1, %r0, 4, %r3;"


def exchange(distance, between, order=""):
    return module(
        "",
        f"{CELLS} xor.b32 %r2, %r0, {distance}; mad.lo.u32 %r2, %r2, 4, %r3;\n"
        f"st{order}.shared.u32 [%r1], %r0;\n{between}\nld{order}.shared.u32 %r4, [%r2];",
    )


class Findings(DebugCase):
    def findings(self, source, *arguments):
        answer = self.debug(source, arguments or ["--block", 64], "run")
        return [(int(line), what) for line, what in re.findall(r":(\d+): warning: (.*?), in block", answer)]

    def races(self, source):
        return re.findall(r":(\d+): warning: race .* on line (\d+)", self.debug(source, ["--block", 64], "run"))

    def test_sound_kernels_have_none(self):
        self.assertEqual(self.findings(BLOCK_SUM, "--grid", 2, "--block", 128, "iota:f32:256", "out:f32:2"), [])
        self.assertEqual(self.findings(TRANSPOSE, "--block", "32,32", "iota:f32:1024", "out:f32:1024"), [])
        self.assertEqual(self.findings(COLLATZ, "--block", 40, "out:u32:40"), [])

    def test_what_orders_a_write_and_a_read(self):
        cases = [
            (32, "", True), (1, "", True), (0, "", False), (32, "bar.sync 0;", False), (1, "bar.sync 0;", False),
            (1, "bar.warp.sync -1;", False), (32, "bar.warp.sync -1;", True),
            (32, "shr.u32 %r5, %r0, 5; bar.sync %r5, 32;", True),
        ]  # fmt: skip
        for distance, between, races in cases:
            with self.subTest(distance=distance, between=between):
                lines = [sorted(map(int, pair)) for pair in self.races(exchange(distance, between))]
                self.assertEqual(lines, [[FIRST_BODY_LINE + 1, FIRST_BODY_LINE + 3]] * races)

    def test_volatile_and_atomic_accesses_do_not_race(self):
        self.assertEqual(self.races(exchange(32, "", ".volatile")), [])
        self.assertEqual(self.races(module("", f"{CELLS} red.shared.add.u32 [cells], 1;")), [])
        self.assertEqual(len(self.races(module("", f"{CELLS} st.shared.u32 [cells], %r0;"))), 1)

    def test_a_producer_that_only_arrives_orders_its_consumer(self):
        producer = "@%p st.shared.u32 [%r1+128], 1; @%p bar.arrive 1, 64;\n"
        consumer = "@!%p bar.sync 1, 64; @!%p ld.shared.u32 %r4, [%r1];"
        self.assertEqual(self.findings(module("", f"{CELLS} setp.lt.u32 %p, %r0, 32;\n{producer}{consumer}")), [])

    def test_uninitialised_shared_memory(self):
        found = self.findings(module("", f"{CELLS} st.shared.u32 [%r1], 0; bar.sync 0;\nld.u32 %r4, [cells+256];"))
        self.assertEqual(found, [(FIRST_BODY_LINE + 1, "read of uninitialised shared memory at 0x500")])

    def test_a_register_that_only_some_lanes_set(self):
        body = "mov.u32 %r0, %tid.x; setp.lt.u32 %p, %r0, 9; @%p mov.u32 %r1, 1;\nmov.u32 %r2, %r1;\n"
        self.assertEqual(self.findings(module("", body + "@%p add.u32 %r3, %r2, 1;")), [])
        answer = self.debug(module("", body + "add.u32 %r3, %r2, 1;"), ["--block", 32], "run")
        self.assertIn(
            f":{FIRST_BODY_LINE + 2}: warning: read of uninitialised register %r2, in block (0,0,0), thread (9,0,0)",
            answer,
        )


class Counts(DebugCase):
    def counts(self, source, arguments, phrase, commands="run"):
        """Executions, mean lanes, divergences, bank conflicts and excess sectors."""
        answer = self.debug(source, arguments, f"{commands}; info lines").split("excess sectors")[1]
        row = re.search(rf"^{line_of(source, phrase)} .*", answer, re.MULTILINE)[0]
        return [float(number) for number in row.split()[1:6]]

    def test_bank_conflicts(self):
        for type_name, stride, conflicts in (
            ("u32", 4, 0),
            ("u32", 8, 1),
            ("u32", 128, 31),
            ("u32", 132, 0),
            ("u32", 0, 0),
            ("u64", 8, 0),
            ("u64", 16, 2),
        ):
            source = module(
                "",
                ".shared .align 8 .b8 s[4224]; mov.u32 %r0, %tid.x; mov.u32 %r1, s;"
                f"mad.lo.u32 %r1, %r0, {stride}, %r1;\nld.shared.{type_name} %d0, [%r1];",
            )
            self.assertEqual(self.counts(source, ["--block", 32], "ld.shared"), [1, 32, 0, conflicts, 0], stride)

    def test_uncoalesced_accesses(self):
        for stride, excess in (4, 0), (8, 4), (32, 28), (0, 0):
            source = module(
                ".param .u64 a",
                f"ld.param.u64 %d0, [a]; mov.u32 %r0, %tid.x;mad.wide.u32 %d0, %r0, {stride}, %d0;\nld.u32 %r1, [%d0];",
            )
            self.assertEqual(self.counts(source, ["--block", 32, "iota:u32:256"], "ld.u32")[4], excess, stride)

    def test_divergence_and_going_back(self):
        arguments = ["--block", 128, "iota:f32:128", "out:f32:1"]
        # Four warps fold seven times, and the first splits for each half from 16 down.
        self.assertEqual(self.counts(BLOCK_SUM, arguments, "@%idle bra"), [28, 32, 5, 0, 0])
        self.assertEqual(self.counts(BLOCK_SUM, arguments, "ld.global", "b FOLD; run; c; c; rc")[0], 2)
