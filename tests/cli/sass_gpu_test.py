"""Hand-written machine code, on an sm_90 GPU."""

import itertools
import math

from support import DECLINED, ROOT, USAGE, Case

EXAMPLES = ROOT / "examples"

# out[i] = 100 + 7, or 100 + 9 for odd i: by way of a jump table, a subroutine, a constant and a global variable.
PLACES = """
.const .u32 steps[2] = {7, 9}
.global .u32 base = 100
.kernel places
.param .u64 out
.table .b32 {even, odd}
    S2R R0, SR_TID.X;
    ULDC.64 UR4, global_descriptor;
    LOP3.LUT R2, R0, 0x1, RZ, 0xc0, !PT;
    SHF.L.U32 R2, R2, 0x2, RZ;
    LDC R2, c[0x2][R2];
    MOV R3, RZ;
    BRX R2 `(places) {targets=even,odd};
even:
    LDC R6, steps;
    BRA join;
odd:
    LDC R6, steps+4;
join:
    MOV R2, `(.return);
    CALL.REL.NOINC add_base;
    LDC.64 R4, out;
    IMAD.WIDE R4, R0, 4, R4;
    STG.E desc[UR4][R4.64], R6;
    EXIT;
.subroutine add_base
    LDC.64 R4, base;
    LDG.E R4, desc[UR4][R4.64];
    IADD3 R6, R6, R4, RZ;
    RET.REL.NODEC R2 `(places);
"""


class SassOnGpu(Case):
    def setUp(self):
        super().setUp()
        if "sm_90" not in self.ptxlab("doctor").stdout:
            self.skipTest("needs an sm_90 GPU")

    def numbers(self, path, *arguments):
        return [float(value) for value in self.values(path, "--timeout", 5, *arguments)]

    def test_add(self):
        self.ptxlab("asm", EXAMPLES / "add.sass", "-o", "add.cubin")
        for path in EXAMPLES / "add.sass", "add.cubin":
            result = self.numbers(path, "--block", 1000, "iota:f32:1000", "iota:f32:1000", "out:f32:1000")
            self.assertEqual(result, [2 * i for i in range(1000)])

    def test_warp_sum(self):
        result = self.numbers(EXAMPLES / "warp_sum.sass", "--grid", 500, "--block", 32, "iota:u32:16000", "out:u32:500")
        self.assertEqual(result, [sum(range(32 * i, 32 * i + 32)) for i in range(500)])

    def test_prefix_sum(self):
        for count in 32, 1024:
            result = self.numbers(
                EXAMPLES / "prefix_sum.sass", "--block", count, f"iota:u32:{count}", f"out:u32:{count}"
            )
            self.assertEqual(result, list(itertools.accumulate(range(count))))

    def test_tables_calls_and_variables(self):
        self.assertEqual(self.numbers(self.write("places.sass", PLACES), "--block", 32, "out:u32:32"), [107, 109] * 16)

    def test_compiled_code_with_instructions_inserted(self):
        for build in "optimized", "debug", "linked":
            text = self.ptxlab("disasm", self.program.parent / f"assembler/features.{build}.cubin").stdout
            path = self.write(f"{build}.sass", text.replace(";\n", ";\nNOP;\n"))
            for case, expected in (1, math.inf), (8, 24):
                self.assertEqual(self.numbers(path, "--kernel", "choose", "out:f32:16", 0, case)[0], expected)
            # It prints its argument, and stores scramble(1) + fibonacci(2).
            result = self.numbers(path, "--kernel", "indirect", "--block", 2, "out:s32:1", 1)
            self.assertEqual(result, [1, 1, (1 ^ ord("b")) + 1])

    def test_refusals(self):
        add = EXAMPLES / "add.sass"
        self.assert_says(self.launch(add, "iota:f32:4", status=USAGE), "too few", "sum")
        arguments = ["iota:f32:1", "iota:f32:1", "out:f32:1"]
        self.assert_says(self.ptxlab("run", add, "--engine", "interp", *arguments, status=DECLINED), "machine code")
