"""asm, disasm, check and bench on machine code."""

import json
import os
import re
import subprocess
import unittest

from support import DECLINED, FAILED, ROOT, USAGE, Case, has_gpu

WARP_SUM = ROOT / "examples/warp_sum.sass"
ADD = ROOT / "examples/add.sass"
HAZARD = ".kernel k\nMOV R0, RZ {stall=1};\nIADD3 R1, R0, R0, RZ {stall=5};\nEXIT {stall=5};\n"
TOOLS = [os.environ.get(name, "") for name in ("NVDISASM", "CUOBJDUMP")]


class Sass(Case):
    def tool(self, *command):
        result = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=True)
        self.assertEqual(result.stderr, "")
        return result.stdout

    def nvcc(self, *arguments):
        self.tool(os.environ["NVCC"], *arguments)

    def features(self, build):
        return self.program.parent / f"assembler/features.{build}.cubin"

    def test_text_as_people_save_it(self):
        self.ptxlab("asm", ADD, "-o", "clean.cubin")
        text = ADD.read_text().replace("\n", "\r\n")
        for encoding in "ascii", "utf-8-sig", "utf-16", "utf-16-be":
            self.ptxlab("asm", self.write("saved.sass", text.encode(encoding)), "-o", "saved.cubin")
            self.assertEqual(self.read("saved.cubin"), self.read("clean.cubin"))

    def test_the_manual_assembles(self):
        programs = re.findall(r"```sass\n(.*?)```", (ROOT / "docs/sass.md").read_text(), re.DOTALL)
        self.assertTrue(programs)
        for program in programs:
            self.ptxlab("check", self.write("manual.sass", program))

    def test_an_error_leaves_no_file(self):
        result = self.ptxlab("asm", self.write("k.sass", ".kernel k\n  BRA `(.L9);\n"), "-o", "k.cubin", status=FAILED)
        self.assert_says(result, "k.sass:2:9: error: undefined label .L9\n", "^")
        self.assertEqual(os.listdir(self.folder), ["k.sass"])
        self.assert_says(self.ptxlab("asm", ADD, status=USAGE), "-o OUT.cubin")
        self.assert_says(self.ptxlab("asm", "k.sass", "-o", "k.sass", status=USAGE), "replace the source")

    def test_hazards(self):
        self.write("k.sass", HAZARD)
        self.assert_says(self.ptxlab("check", "k.sass", status=FAILED), "k.sass:3:1: error: R0", "1 hazard")
        self.assert_says(self.ptxlab("asm", "k.sass", "-o", "k.cubin", status=FAILED), "k.sass:3:1: error: R0")
        self.assertFalse((self.folder / "k.cubin").exists())
        self.assert_says(self.ptxlab("asm", "k.sass", "-o", "k.cubin", "--allow-hazards"), "k.sass:3:1: warning: R0")
        self.assert_says(self.ptxlab("check", "k.cubin", status=FAILED), "k+0x10: R0")
        self.assertIn("ok, 4 kernels", self.ptxlab("check", self.features("optimized")).stdout)

    def test_files_that_cannot_be_disassembled(self):
        self.write("k.cu", "__global__ void k() {}")
        self.nvcc("-cubin", "-arch=sm_80", "k.cu", "-o", "other.cubin")
        self.write("short.cubin", self.read("other.cubin")[:-100])
        for name, cause in [
            ("other.cubin", "sm_80"),
            ("short.cubin", "cut short"),
            ("k.cu", "not a cubin"),
            ("/bin/sh", "no linked GPU code"),
            ("absent", "No such file"),
        ]:
            self.assert_says(self.ptxlab("disasm", name, "-o", "k.sass", status=FAILED), cause)
            self.assertFalse((self.folder / "k.sass").exists())
        self.assert_says(self.ptxlab("check", "other.cubin", status=FAILED), "sm_80")

    def test_code_inside_other_files(self):
        self.write("one.cu", "__global__ void one(int *x) { *x = 1; }\nint main() {}")
        self.write("two.cu", "__global__ void two(int *x) { *x = 2; }")
        self.nvcc("-arch=sm_90", "one.cu", "two.cu", "-o", "program")
        self.nvcc("-arch=sm_90", "-fatbin", "-Xfatbin=-compress-all", "two.cu", "-o", "two.fatbin")
        both = self.ptxlab("disasm", "program")
        self.assertEqual(re.findall(r"^\.kernel (.*)", both.stdout, re.MULTILINE), ["_Z3onePi", "_Z3twoPi"])
        self.assertIn("--cubin N", both.stderr)
        heading, text = self.ptxlab("disasm", "program", "--kernel", "two").stdout.split("\n", 1)
        self.assertEqual(text, self.ptxlab("disasm", "two.fatbin").stdout)
        self.assertIn(text, self.ptxlab("disasm", "program", "--cubin", heading.split()[2]).stdout)
        self.assert_says(self.ptxlab("disasm", "program", "--kernel", "three", status=FAILED), "three")

    @unittest.skipUnless(all(map(os.path.exists, TOOLS)), "needs nvdisasm and cuobjdump")
    def test_nvidias_tools_read_what_is_written(self):
        nvdisasm, cuobjdump = TOOLS

        def code_and_lines(cubin):
            listing = self.tool(nvdisasm, "--print-code", "--print-line-info", cubin)
            return re.findall(r"/\*[0-9a-f]{4}\*/ +\S+|//## File .*", listing)

        for build in "optimized", "debug":
            self.ptxlab("disasm", self.features(build), "-o", "k.sass")
            self.ptxlab("asm", "k.sass", "-o", f"{build}.cubin")
            self.assertEqual(code_and_lines(f"{build}.cubin"), code_and_lines(self.features(build)))
        self.ptxlab("asm", ADD, "-o", "add.cubin")
        for cubin in "optimized.cubin", "debug.cubin", "add.cubin":
            self.assertIn("EIATTR_REGCOUNT", self.tool(nvdisasm, cubin))
            self.assertIn("EIATTR_KPARAM_INFO", self.tool(cuobjdump, "--dump-elf", cubin))

    def test_running_on_the_emulator(self):
        shape = "--grid", 2, "--block", 32, "iota:u32:64", "out:u32:2"
        self.ptxlab("asm", WARP_SUM, "-o", "sum.cubin")
        for file in WARP_SUM, "sum.cubin":
            self.assertEqual(self.ptxlab("run", file, "--engine", "quick-cpu", *shape).stdout.split(), ["496", "1520"])
        if not has_gpu():
            self.assertIn("engine quick-cpu", self.ptxlab("run", WARP_SUM, *shape).stderr)
        self.assert_says(self.ptxlab("run", WARP_SUM, "--engine", "cpu", *shape, status=DECLINED), "takes PTX")
        short = self.ptxlab(
            "run", WARP_SUM, "--engine", "quick-cpu", *shape[:4], "iota:u32:63", shape[5], status=FAILED
        )
        self.assert_says(short, "out-of-bounds read", "LDG at warp_sum+0x60", "block (1,0,0), thread (31,0,0)")

    def test_bench(self):
        self.ptxlab("bench", "sass", "--binary", self.features("optimized"), "--samples", 1, "--json", "figures.json")
        figures = json.loads(self.read("figures.json"))
        text = self.ptxlab("disasm", self.features("optimized")).stdout
        self.assertEqual(figures["sass.instructions"], text.count(";\n"))
        self.assertGreater(figures["sass.asm_per_s"], 0)
