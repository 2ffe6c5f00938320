"""The command line itself: help, options, and mistakes in them."""

import re

from support import DECLINED, ROOT, SAXPY, SAXPY_ARGUMENTS, SAXPY_RESULT, USAGE, Case, has_gpu

COMMANDS = ["run", "check", "compile", "disasm", "asm", "debug", "studio", "build", "exec", "eval", "bench", "doctor"]


class Help(Case):
    def test_version(self):
        version = re.search(r"project\(ptxlab VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
        self.assertEqual(self.ptxlab("--version").stdout, f"ptxlab {version}\n")

    def test_overview_names_every_command(self):
        overview = self.ptxlab("--help").stdout
        self.assertEqual(re.findall(r"^  (\w+) ", overview, re.MULTILINE), COMMANDS)
        self.assert_says(self.ptxlab(status=USAGE), overview)

    def test_manual_has_every_option(self):
        manual = "".join(
            (ROOT / f"docs/{page}.md").read_text() for page in ("commands", "benchmark", "build", "exec", "formulas")
        )
        for command in COMMANDS:
            text = self.ptxlab(command, "--help").stdout
            self.assertIn(f"ptxlab {command}", text)
            self.assertEqual(self.ptxlab("help", command).stdout, text)
            for option in re.findall(r"^  (--?[a-zA-Z][\w-]*)", text, re.MULTILINE):
                self.assertIn(f"`{option}", manual)

    def test_examples_run_as_printed(self):
        (self.folder / "examples").symlink_to(ROOT / "examples")
        for text in self.ptxlab("run", "--help").stdout, (ROOT / "README.md").read_text(), SAXPY.read_text():
            example = re.search(r"ptxlab (run examples/saxpy.*)", text)[1]
            self.assertEqual(self.ptxlab(*example.split()).stdout.split(), SAXPY_RESULT)


class Options(Case):
    def test_options_stand_anywhere_in_either_form(self):
        line = ["run", "--grid=2", SAXPY, 4, "--block", "2,1,1", -2.5, "iota:f32:4", "--engine=cpu", "iota:f32:4"]
        self.assertEqual(self.ptxlab(*line, "out:f32:4", "--no-cache").stdout.split(), ["0", "-1.5", "-3", "-4.5"])

    def test_two_dashes_end_options(self):
        self.write("--odd.ptx", SAXPY.read_text())
        self.assertEqual(self.ptxlab("check", "--", "--odd.ptx").stdout, "--odd.ptx: ok, 1 kernel\n")

    def test_mistakes(self):
        for line, phrase in [
            ("rnu", "did you mean 'run'"),
            ("frobnicate", "run check compile"),
            ("kernel.ptx", "did you mean 'ptxlab run kernel.ptx'"),
            ("--verison", "did you mean '--version'"),
            ("studio a.ptx b.ptx", "unexpected 'b.ptx'"),
            ("run", "no FILE"),
            ("check", "no FILE"),
            ("doctor now", "unexpected 'now'"),
            ("run k.ptx --gird=4", "did you mean '--grid'"),
            ("run k.ptx -grid 4", "did you mean '--grid'"),
            ("run k.ptx --engine nativ", "did you mean 'native'"),
            ("run k.ptx --engine gpu", "interp, quick and native run on the GPU"),
            ("run k.ptx --engine fastest", "the choices are: auto cpu interp native"),
            ("run k.ptx --grid", "needs a value"),
            ("run k.ptx --kernel=", "needs a value"),
            ("run k.ptx --fmad=false", "takes no value"),
            ("run k.ptx --grid 0", "X[,Y[,Z]]"),
            ("run k.ptx --grid 1,2,3,4", "X[,Y[,Z]]"),
            ("run k.ptx --block 16x16", "X[,Y[,Z]]"),
            ("run k.ptx --block 4294967297", "X[,Y[,Z]]"),
            ("run k.ptx --shared -1", "a size such as"),
            ("run k.ptx --shared 4G", "a size such as"),
            ("run k.ptx --repeat 0", "whole number from 1"),
            ("run k.ptx --timeout nan", "seconds"),
            ("check k.ptx --grid 1", "check takes no --grid"),
            ("compile k.ptx", "-o OUT.cubin"),
            ("compile k.ptx l.ptx -o k.cubin", "unexpected 'l.ptx'"),
            ("compile k.ptx -o k.cubin --engine interp", "makes no cubin"),
            ("run k.ptx f23:1", "did you mean 'f32'"),
            ("run k.ptx ouy:f32:1", "did you mean 'out'"),
            ("run k.ptx out:float:1", "did you mean 'f32'"),
            ("run k.ptx out:f32", "expected out:TYPE:COUNT[:FILE]"),
            ("run k.ptx out:f32:4:", "expected out:TYPE:COUNT[:FILE]"),
            ("run k.ptx iota:f32:4:x", "expected iota:TYPE:COUNT"),
            ("run k.ptx rand:f32:-4", "COUNT"),
            ("run k.ptx inout:a.npy", "expected inout:FILE:FILE2"),
            ("run k.ptx in:", "expected in:FILE"),
            ("run k.ptx list:u8:1,,2", "'' is not an integer"),
            ("run k.ptx list:u8:1,256", "256 is out of range for u8"),
            ("run k.ptx 1 u32:-1", "argument 2 (u32:-1)"),
            ("run k.ptx paged::rw", "expected paged:FILE[:rw]"),
            ("run k.ptx --page-size 3K", "a power of two"),
            ("run k.ptx --page-cache 1.5G", "a size such as"),
        ]:
            with self.subTest(line):
                self.assert_says(self.ptxlab(*line.split(), status=USAGE), "ptxlab: error: ", phrase)

    def test_engines_that_are_not_there(self):
        for engine in [] if has_gpu() else ["interp", "quick", "native"]:
            self.assert_says(self.ptxlab("run", SAXPY, *SAXPY_ARGUMENTS, "--engine", engine, status=DECLINED), "GPU")
