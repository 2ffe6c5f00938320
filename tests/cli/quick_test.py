"""The quick engine at the command line: cubins, dumps and inline SASS. None of it needs a GPU."""

import re

from support import DECLINED, ROOT, SAXPY, SAXPY_ARGUMENTS, SAXPY_RESULT, USAGE, Case

TRIBONACCI = ROOT / "examples/tribonacci.cu"
REVERSE = """extern "C" __global__ void reverse(unsigned x, unsigned *out)
{
    asm volatile("sass { BREV %0, %1; }" : "=r"(*out) : "r"(x));
}
"""
DIVIDE = """__device__ __noinline__ float quotient(float x, float y) { return x / y; }
extern "C" __global__ void divide(float x, float y, float *out) { *out = quotient(x, y); }
"""


def tribonacci_words(start, rounds):
    a, b, c = 0, 0, start
    for _ in range(3 * rounds):
        a, b, c = b, c, a + b + c
    return [str(c >> 32 * word & 0xFFFFFFFF) for word in range(8)]


class Quick(Case):
    def test_a_cubin_needs_none_of_nvidias_tools(self):
        self.environment["PTXLAB_PTXAS"] = "/nonexistent"
        self.assert_says(self.ptxlab("compile", SAXPY, "--engine", "quick", "-o", "k.cubin"), "engine quick")
        self.assertIn("ok", self.ptxlab("check", "k.cubin").stdout)
        self.assertEqual(self.values("k.cubin", *SAXPY_ARGUMENTS), SAXPY_RESULT)

    def test_its_calls_survive_an_edit(self):
        self.ptxlab("compile", self.write("divide.cu", DIVIDE), "--engine", "quick", "-o", "k.cubin")
        text = self.ptxlab("disasm", "k.cubin", "--no-control").stdout
        edited = self.write("edited.sass", re.sub(r"(?m)^(?= +(MOV|CALL|RET))", "NOP;\n", text))
        self.assertIn("CALL", text)
        self.assertEqual(self.values(edited, 2.0**-130, 2.0**-133, "out:f32:1"), ["8"])

    def test_only_sm_90_is_written(self):
        result = self.ptxlab("compile", SAXPY, "--engine", "quick", "--arch", "sm_80", "-o", "k.cubin", status=DECLINED)
        self.assert_says(result, "only for sm_90")

    def test_each_pass_has_a_dump(self):
        line = ["compile", SAXPY, "-o", "k.cubin", "--engine", "quick", "--dump"]
        everything = self.ptxlab(*line, "all").stdout
        for name in "flow", "select", "live", "order", "allocate":
            self.assertLess(0, len(self.ptxlab(*line, name).stdout), name)
        self.assertLess(len(self.ptxlab(*line, "flow,allocate").stdout), len(everything))
        self.assert_says(self.ptxlab(*line, "select,alocate", status=(1, USAGE)), "'alocate' is not a pass")
        self.assert_says(
            self.ptxlab("compile", SAXPY, "-o", "k.cubin", "--dump", "all", status=USAGE), "--engine quick"
        )

    def test_cuda_holds_inline_sass_through_either_front_end(self):
        line = ["run", self.write("reverse.cu", REVERSE), 6, "out:u32:1", "--no-cache"]
        self.assertEqual(self.ptxlab(*line).stdout, f"{0x60000000}\n")
        self.assert_says(self.ptxlab(*line, "--engine", "cpu", status=DECLINED), "inline SASS", "reverse.cu:3")
        self.environment["PTXLAB_NVRTC"] = "/nonexistent"
        self.assertEqual(self.ptxlab(*line).stdout, f"{0x60000000}\n")

    def test_check_and_compile_read_inline_sass(self):
        self.assertIn("ok", self.ptxlab("check", self.write("reverse.cu", REVERSE)).stdout)
        illegal = self.write("illegal.cu", REVERSE.replace("BREV %0, %1", "IADD3 %0, -%1, -%1, RZ"))
        for line in ["check", illegal], ["compile", illegal, "--engine", "quick", "-o", "k.cubin"]:
            self.assert_says(self.ptxlab(*line, status=1), "cannot both be negated", "illegal.cu:3")

    def test_both_versions_of_the_example(self):
        expected = tribonacci_words(1, 101) + tribonacci_words(2, 101)
        for options in [], ["-D", "INLINE_SASS"]:
            self.assertEqual(self.values(TRIBONACCI, "--block", 2, 101, "out:u32:16", *options), expected)
