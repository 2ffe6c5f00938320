"""check, compile and doctor."""

import os

from support import FAILED, HEADER, SAXPY, USAGE, Case, has_gpu, kernel, module

MULTIPLY_ADD = module(
    ".param .u64 p",
    """ld.param.u64 %d0, [p]; ld.v4.f32 {%f0, %f1, %f2, %f3}, [%d0];
    mul.f32 %f0, %f0, %f1; add.f32 %f0, %f0, %f2; st.f32 [%d0], %f0;""",
)


class Check(Case):
    def test_goes_on_after_a_bad_file(self):
        self.write("bad.ptx", module("", "oops;"))
        self.write("two.ptx", HEADER + kernel("", "ret;", "a") + kernel("", "ret;", "b"))
        result = self.ptxlab("check", "bad.ptx", "two.ptx", status=FAILED)
        self.assertEqual(result.stdout, "two.ptx: ok, 2 kernels\n")
        self.assertRegex(result.stderr, r"^bad\.ptx:\d+:1: error: ")

    def test_never_looks_for_the_driver(self):
        self.environment["LD_DEBUG"] = "libs"
        self.assertIn("libcuda.so", self.ptxlab("doctor").stderr)
        self.write("k.cu", "__global__ void k() {}")
        self.assertNotIn("libcuda.so", self.ptxlab("check", SAXPY, "k.cu").stderr)


class Compile(Case):
    def compile(self, source, *options):
        self.ptxlab("compile", source, "-o", "out.cubin", *options)
        return self.read("out.cubin")

    def cached_files(self):
        return [path for path in self.cache.rglob("*") if path.is_file() and path.stat().st_size]

    def test_writes_a_cubin_and_fills_the_cache(self):
        uncached = self.compile(SAXPY, "--engine", "native", "--no-cache")
        self.assertEqual(uncached[:4], b"\x7fELF")
        self.assertIn(b".text.saxpy\0", uncached)
        self.assertEqual(self.cached_files(), [])
        self.assertEqual(self.compile(SAXPY), uncached)
        self.assertNotEqual(self.cached_files(), [])
        self.assertEqual(self.compile(SAXPY), uncached)

    def test_each_option_changes_the_cubin(self):
        source = self.write("k.ptx", MULTIPLY_ADD)
        choices = [[], ["--fmad"], ["--ptxas-option", "-O0"], ["--maxrregcount", 32]]
        cubins = {self.compile(source, "--arch", "sm_90", *options) for options in choices}
        cubins.add(self.compile(source, "--arch=sm_80"))
        self.assertEqual(len(cubins), len(choices) + 1)

    def test_failures_leave_the_old_cubin(self):
        self.write("out.cubin", "old")
        for options, phrase in (["--ptxas-option", "--nonsense"], "nonsense"), (["--arch", "hopper"], "hopper"):
            result = self.ptxlab("compile", SAXPY, "-o", "out.cubin", *options, status=(FAILED, USAGE))
            self.assert_says(result, phrase)
        self.assertEqual(self.read("out.cubin"), b"old")
        self.assertEqual(os.listdir(self.folder), ["out.cubin"])


class Doctor(Case):
    def test_finds_the_tools_that_built_it(self):
        report = self.ptxlab("doctor").stdout
        for part in "ptxas", "NVRTC", "nvcc", "helper", "cache":
            self.assertRegex(report, rf"(?m)^{part} +found")
        self.assertIn(str(self.cache), report)
        self.assertRegex(report, "interp  ready" if has_gpu() else r"GPU +missing .*\n +to mend: .*driver")

    def test_says_how_to_mend_a_tool(self):
        for tool, phrase in ("/bin/false", "/bin/false does not work"), ("absent", "needed for"):
            self.environment["PTXLAB_PTXAS"] = tool
            self.assertRegex(self.ptxlab("doctor").stdout, rf"ptxas +missing +{phrase}.*\n +to mend: .*CUDA_HOME")

    def test_says_how_to_mend_the_cache(self):
        self.environment["PTXLAB_CACHE_DIR"] = str(self.folder / self.write("file", "") / "cache")
        self.assertRegex(self.ptxlab("doctor").stdout, r"cache +missing .*\n +to mend: .*PTXLAB_CACHE_DIR")
