import re

from injection import HERE, NVCC, InjectionCase, ptx
from support import DECLINED, FAILED

BLOCKS = HERE / "blocks.cu"
NAMES = re.findall(r"__global__ void (\w+)", BLOCKS.read_text())
RIGHT, PLAIN = ["1 1 1 1"] * len(NAMES), ["2 2 2 2"] * len(NAMES)


class Splice(InjectionCase):
    def test_blocks_go_into_machine_code_and_not_into_ptx(self):
        result = self.build("--", BLOCKS, "-arch=sm_90", "-lineinfo", "-fatbin", "-o", "out.fatbin")
        self.assertNotIn("quick", result.stderr)
        self.assertEqual(self.results("out.fatbin", *NAMES), RIGHT)
        text = self.ptxlab("disasm", "out.fatbin").stdout
        self.assertNotRegex(text, "PMTRIG|0x7a0|CLOCK")
        # The loop is still unrolled, and its accumulator is not copied for each block.
        loop = re.search(r"^(\.L\d+):\n(.*?)BRA `\(\1\)", text.split(".kernel unrolled")[1], re.DOTALL | re.MULTILINE)[
            2
        ]
        self.assertEqual(loop.count("IMAD R"), 8, loop)
        self.assertLessEqual(loop.count("MOV"), 1, loop)
        self.environment |= {"FAKE_DRIVER_SASS": "0", "CUDA_FORCE_PTX_JIT": "1"}
        self.assertEqual(self.results("out.fatbin", *NAMES), PLAIN)

    def test_relocatable_code_and_debugging(self):
        result = self.build("--", BLOCKS, "-gencode=arch=compute_80,code=[sm_80,sm_90]", "-G", "-dc", "-o", "out.o")
        self.assertIn("without -g", result.stderr)
        self.call(NVCC, "-arch=sm_90", "-dlink", "-cubin", "out.o", "-o", "out.cubin")
        self.assertEqual(self.results("out.cubin", *NAMES), RIGHT)

    def test_quick_takes_a_kernel_that_cannot_be_spliced(self):
        # ptxas would not expect the block to change a local variable.
        awkward = ".local .u32 cell; st.local.u32 [cell], 1; cvta.local.u64 to, cell;"
        awkward += "sass { IADD3 y, i, 0x7, RZ; ST.E desc[UR4][to.64], y; } ld.local.u32 x, [cell];"
        plain = ptx("sass { IADD3 x, i, i, RZ {stall=1}; }", name="plain").split("64\n", 1)[1]
        self.write("mixed.ptx", ptx(awkward, target="sm_90") + plain)
        result = self.build("--", "mixed.ptx", "-arch=sm_90", "-cubin", "-o", "out.cubin")
        self.assertIn("compiling mine with quick", result.stderr)
        self.assertNotIn("plain", result.stderr)
        self.assertEqual(self.results("out.cubin", "mine", "plain"), ["7 8 9 10", "0 2 4 6"])

    def test_the_native_engine_splices_too(self):
        path = self.write("k.ptx", ptx("sass { BREV y, i; SHF.R.U32.HI x, RZ, 0x1c, y; }", target="sm_90"))
        for _ in ("compiled", "cached"):
            result = self.ptxlab("run", "--engine", "native", path, "--block", 4, "out:u32:4")
            self.assertEqual(result.stdout.split(), ["0", "8", "4", "12"])
        self.ptxlab("compile", "--engine", "native", path, "-o", "k.cubin")
        self.assertEqual(self.results("k.cubin", "mine"), ["0 8 4 12"])
        self.assert_says(
            self.ptxlab("compile", "--engine=native", "--arch=sm_100", path, "-o", "k.cubin", status=DECLINED),
            "k.ptx:7:",
            "only for sm_90",
        )

    def test_a_bad_block_is_placed(self):
        for block, architecture, phrase in (
            ("sass { NOP;\nBREW x, i; }", "sm_90", "bad.ptx:8:"),
            ("sass { IMAD.WIDE x, i, i, RZ; }", "sm_90", "has 64 bits"),
            ("sass { BREV x, i; }", "sm_80", "#ifdef PTXLAB_INLINE_SASS"),
        ):
            self.write("bad.ptx", ptx(block))
            self.assert_says(
                self.build("--", "bad.ptx", f"-arch={architecture}", "-cubin", "-o", "out.cubin", status=FAILED), phrase
            )
            self.assertFalse((self.folder / "out.cubin").exists())
