import time

from injection import FIRST, KERNELS, PTXAS, SECOND, InjectionCase, compiled, ptx

ONLY_PTX = ("-fatbin", "-arch=compute_80")
STEPS = ("first", "bias=0", "steps=11", "first", "second")
EXPECTED = [FIRST, "11 5 9 13", "7 10 13 16"]


class ExecQuick(InjectionCase):
    def test_ptx_is_compiled_with_quick_however_it_is_loaded(self):
        self.write("k.fatbin", compiled(*ONLY_PTX))
        self.write("k.ptx", compiled("-ptx", "-arch=sm_90"))
        for how in (("linked", "data", "k.ptx"), ("address", "library", "k.fatbin"), ("dlsym", "linker", "k.ptx")):
            result = self.exec("--quick --no-cache", *how, *STEPS)
            self.assertEqual(
                (result.stdout.splitlines(), result.stderr), (EXPECTED, "ptxlab: 1 PTX module: 1 compiled with quick\n")
            )
        self.write("k.cubin", compiled("-cubin", "-arch=sm_90"))
        self.assertIn("only machine code", self.exec("--quick", "linked", "data", "k.cubin", "first").stderr)

    def test_a_later_run_gets_the_optimised_code(self):
        self.write("k.fatbin", compiled(*ONLY_PTX))
        result = self.exec("--quick", "linked", "data", "k.fatbin", *STEPS)
        self.assertIn("1 compiled with quick; optimising 1 for the next run", result.stderr)
        deadline = time.monotonic() + 100
        while "from the cache" not in result.stderr and time.monotonic() < deadline:
            time.sleep(0.2)
            result = self.exec("--quick", "linked", "data", "k.fatbin", *STEPS)
        self.assertEqual(
            (result.stdout.splitlines(), result.stderr),
            (EXPECTED, "ptxlab: 1 PTX module: 1 optimised, from the cache\n"),
        )

    def test_another_chip_gets_interp_with_the_drivers_variables(self):
        self.write("k.fatbin", compiled(*ONLY_PTX))
        self.environment["FAKE_DRIVER_SASS"] = "0"
        options = "--no-cache " + ("--engine=interp" if self.engine == "gpu" else "--quick")
        result = self.exec(options, "address", "library", "k.fatbin", *STEPS)
        self.assertEqual(result.stdout.splitlines(), EXPECTED)
        self.assertIn("1 run on interp", result.stderr)
        self.assertNotIn("after all", result.stderr)
        result = self.exec(options, "linked", "data", "k.fatbin", "second", "bias=0", "steps=11", "together:first")
        self.assertEqual(result.stdout.splitlines(), [SECOND, EXPECTED[1]])
        self.assertIn("first went to the driver after all: its launch is cooperative", result.stderr)

    def test_recursion_keeps_off_a_stack_that_was_sized_for_ptxas(self):
        count = ".func (.reg .u32 r) count(.reg .u32 n) { .reg .pred p; mov.u32 r, 0; setp.eq.u32 p, n, 0; @p ret;"
        count += "sub.u32 r, n, 1; call (r), count, (r); add.u32 r, r, 2; }"
        self.write("k.ptx", ptx("call (x), count, (i);", before=count))
        result = self.exec("--quick --no-cache", "linked", "data", "k.ptx", "mine")
        self.assertEqual(result.stdout, "0 2 4 6\n")
        self.assertIn("mine ran on interp: a kernel may recurse", result.stderr)

    def test_what_both_decline_goes_to_the_driver(self):
        self.write("k.ptx", ptx("mov.u32 x, %clusterid.x;", target="sm_90"))
        result = self.exec("--quick", "linked", "data", "k.ptx")
        self.assertRegex(
            result.stderr,
            r"1 left to the driver\nptxlab:   mine went to the driver: .*quick.*%clusterid.*interp.*line 7",
        )
        self.write("k.ptx", ptx("mov.u32 x, 1;"))
        self.assertIn("is loaded with CU_JIT_CACHE_MODE", self.exec("--quick", "linked", "uncached", "k.ptx").stderr)
        self.write("bad.ptx", ptx("mov.u32 x, z;"))
        self.assertIn("cuModuleLoadData gave 218", self.exec("--quick", "linked", "data", "bad.ptx", status=4).stderr)


class StandIn(InjectionCase):
    def setUp(self):
        super().setUp()
        self.stand_in = self.program.with_name("ptxlab-ptxas")
        self.environment["PTXLAB_PTXAS"] = str(PTXAS)
        self.write("k.ptx", ptx("mul.lo.u32 x, i, 3;"))

    def made_by_quick(self, name):
        return b"Cuda compilation tools" not in self.read(name)

    def test_it_takes_the_flags_of_nvcc_triton_and_xla(self):
        for flags in (
            "-arch=sm_90 -m64 k.ptx -o k.cubin",
            "-lineinfo --fmad=false -v --gpu-name=sm_90a k.ptx -o k.cubin",
            "k.ptx -o k.cubin -arch=sm_90a --warn-on-spills -O3",
            "--gpu-name sm_90 --opt-level 0 --maxrregcount 40 --output-file=k.cubin k.ptx",
        ):
            self.call(self.stand_in, *flags.split())
            self.assertTrue(self.made_by_quick("k.cubin"), flags)
            self.assertEqual(self.results("k.cubin", "mine"), ["0 3 6 9"])
            (self.folder / "k.cubin").unlink()
        self.assertTrue(self.call(self.stand_in, "--version").stdout.startswith(self.call(PTXAS, "--version").stdout))

    def test_the_rest_is_the_real_ones(self):
        self.write("cluster.ptx", ptx("mov.u32 x, %clusterid.x;", target="sm_90"))
        for flags in (
            "-arch=sm_80 k.ptx",
            "-arch=sm_90 -c k.ptx",
            "-arch=sm_90 -dlcm=cg k.ptx",
            "-arch=sm_90 cluster.ptx",
        ):
            self.call(self.stand_in, *flags.split(), "-o", "ours.cubin")
            self.call(PTXAS, *flags.split(), "-o", "theirs.cubin")
            self.assertEqual(self.read("ours.cubin"), self.read("theirs.cubin"))
        self.write("bad.ptx", ptx("mov.u32 x, z;"))
        for flags in ("-arch=sm_90 bad.ptx", "-arch=sm_90 absent.ptx", "--wrong k.ptx"):
            self.assertEqual(
                self.call(self.stand_in, *flags.split(), status=255).stderr,
                self.call(PTXAS, *flags.split(), status=255).stderr,
            )

    def test_it_can_be_called_ptxas(self):
        (self.folder / "ptxas").symlink_to(self.stand_in)
        del self.environment["PTXLAB_PTXAS"]
        self.environment["PATH"] = f"{self.folder}:{PTXAS.parent}"
        self.call(self.folder / "ptxas", "-arch=sm_80", "k.ptx", "-o", "k.cubin")
        self.assertFalse(self.made_by_quick("k.cubin"))

    def test_build_uses_it(self):
        result = self.build(
            "--quick", "--", KERNELS, "-gencode=arch=compute_80,code=[sm_80,sm_90]", "-fatbin", "-o", "out.fatbin"
        )
        self.assertIn("because quick compiles only for sm_90", result.stderr)
        self.assertIn(b"\0ptxlab\0", self.read("out.fatbin"))
        self.assertEqual(self.results("out.fatbin", *STEPS), EXPECTED)
