import os
import re

from injection import EXAMPLES, FILL_INT, FILL_SHORT, KERNELS, NVCC, SECOND, InjectionCase, ptx, sass
from support import FAILED, USAGE

FOR_90 = ("-arch=sm_90", "-fatbin", "-o", "out.fatbin")
BOTH = ("-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_90,code=[sm_90,compute_90]")
# It declares one of the program's variables, and uses another without.
USES_VARIABLES = ptx(
    "ld.global.u32 x, [bias]; ld.const.u32 y, [steps+8]; mad.lo.u32 x, i, y, x;", before=".extern .global .u32 bias;"
)
SASS_USES_VARIABLES = sass(
    """LDC.64 R2, bias; LDG.E R4, desc[UR4][R2.64];
    LDC R5, steps+8; LDC R6, own; IMAD R4, R0, R5, R4; IADD3 R4, R4, R6, RZ;""",
    before=".global .u32 bias\n.const .u32 steps[4]\n.const .u32 own = 5000",
)


class Replace(InjectionCase):
    def test_a_program_with_awkward_paths_and_several_architectures(self):
        source = self.write("my sources/vector add.cu", KERNELS.read_text() + "int main() {}")
        mine = self.write(
            "my sources/$(touch ran); 'mine'.ptx", b"\xef\xbb\xbf" + USES_VARIABLES.replace("\n", "\r\n").encode()
        )
        self.write("five.ptx", ptx("mov.u32 x, 5;", name="fill") + ptx("mov.u32 x, 6;").split("64\n", 1)[1])
        result = self.build(
            "--replace", f"first={mine}", "--replace", "n::fill<int>=five.ptx", "--", source, *BOTH, "-o", "my app"
        )
        self.assertIn("replaced n::fill<int>(int*) by five.ptx", result.stderr)
        expected = ["100 103 106 109", SECOND, "5 5 5 5", "1000 1000 1000 1000", "7 10 13 16"]
        steps = ["first", "second", FILL_INT, FILL_SHORT, "bias=7", "first"]
        self.assertEqual(self.results(self.embedded("my app"), *steps), expected)
        # The embedded PTX has the replacements too.
        self.environment |= {"FAKE_DRIVER_SASS": "0", "CUDA_FORCE_PTX_JIT": "1"}
        self.assertEqual(self.results("embedded.fatbin", *steps), expected)
        self.environment["PATH"] += os.pathsep + os.path.dirname(os.environ["NVDISASM"])
        listing = self.call(os.environ["CUOBJDUMP"], "-sass", "-arch=sm_80", f"-fun={FILL_INT}", "my app").stdout
        self.assertRegex(listing, r"MOV.* 0x5 ;|2.98023223876953125e-07")
        self.assertNotIn(b"libptxlab", self.read("my app"))
        self.assertFalse((self.folder / "ran").exists())

    def test_an_extract_can_be_edited_and_put_back_under_debug(self):
        self.build("--extract", "first=first.ptx", "--extract", "second=second.sass", "--", KERNELS, *FOR_90)
        self.assertIn("1 kernel", self.ptxlab("check", "first.ptx").stdout)
        self.assertIn(b".kernel second", self.read("second.sass"))
        text, count = re.subn(r"(mul.lo.s32.*), 3;", r"\1, 10;", self.read("first.ptx").decode())
        self.assertEqual(count, 1)
        self.write("first.ptx", text)
        self.build("--replace", "first=first.ptx", "--", KERNELS, "-G", "-arch=sm_90", "-cubin", "-o", "out.cubin")
        # The other kernel keeps its own copy of the function that was edited.
        self.assertEqual(self.results("out.cubin", "first", "second"), ["101 112 123 134", SECOND])
        self.assertIn(b".debug_info", self.read("out.cubin"))

    def test_machine_code_shares_the_variables(self):
        self.write("mine.sass", SASS_USES_VARIABLES)
        self.write("eight.sass", sass("MOV R4, 0x8;"))
        self.ptxlab("asm", "eight.sass", "-o", "eight.cubin")
        for flags in ((), ("-G",)):
            result = self.build(
                "--replace",
                "first=mine.sass",
                "--replace",
                f"{FILL_INT}=eight.cubin",
                "--",
                KERNELS,
                "-fatbin",
                "-o",
                "out.fatbin",
                *flags,
            )
            self.assertIn("no -arch was given, so building for the file's sm_90", result.stderr)
            self.assertEqual(
                self.results("out.fatbin", "first", "second", FILL_INT, "bias=1", "first"),
                ["5100 5103 5106 5109", SECOND, "8 8 8 8", "5001 5004 5007 5010"],
            )

    def test_relocatable_objects_link_without_ptxlab(self):
        self.write("mine.ptx", USES_VARIABLES)
        self.write("mine.sass", SASS_USES_VARIABLES)
        exchange = ".shared .u32 room[32]\nSHF.L.U32 R5, R0, 0x2, RZ; STS [R5+room], R5;\n"
        self.write(
            "shared.sass", sass(exchange + "BAR.SYNC.DEFER_BLOCKING 0x0; LDS R40, [room+8]; IADD3 R4, R40, R0, RZ;")
        )
        replacements = (
            "--replace=first=mine.ptx",
            "--replace=fill<int>=shared.sass",
            "--replace=fill<short>=mine.sass",
        )
        self.build(*replacements, "--", KERNELS, "-arch=sm_90", "-rdc=true", "-c", "-o", "out.o")
        self.call(NVCC, "-arch=sm_90", "-dlink", "-cubin", "out.o", "-o", "out.cubin")
        self.assertEqual(
            self.results("out.cubin", "first", "second", FILL_INT, "bias=1", FILL_SHORT),
            ["100 103 106 109", SECOND, "8 9 10 11", "5001 5004 5007 5010"],
        )

    def test_static_names_are_the_same_with_and_without_rdc(self):
        self.write(
            "k.cu",
            """static __device__ unsigned count = 4;
            static __global__ void get(unsigned *out) { out[threadIdx.x] = count; }
            extern "C" __global__ void set(unsigned *out) { count = 9; }
            void use() { get<<<1, 1>>>(0); }""",
        )
        self.build("--extract", "get=get.ptx", "--", "k.cu", "-arch=sm_90", "-ptx")
        self.build("--replace", "get=get.ptx", "--", "k.cu", "-arch=sm_90", "-ptx", "-rdc=true")
        name = re.search(r"entry (\w+_Z3getPj)", self.read("k.ptx").decode())[1]
        self.assertEqual(self.results("k.ptx", "set", name)[1], "9 9 9 9")

    def test_a_cubin_for_another_chip_replaces_a_whole_module(self):
        self.write("k.cu", 'extern "C" __global__ void mine(unsigned *) {}')
        self.write("mine.ptx", ptx("mov.u32 x, 5;"))
        self.call(NVCC, "-arch=sm_80", "-cubin", "mine.ptx")
        self.build("--replace", "mine=mine.cubin", "--", "k.cu", "-cubin")
        self.assertEqual(self.read("k.cubin"), self.read("mine.cubin"))

    def test_a_declaration_is_enough(self):
        self.write("five.ptx", ptx("mov.u32 x, 5;"))
        self.write(
            "main.cu",
            """__global__ void bare(unsigned *out);
            __global__ void __launch_bounds__(64) bare(unsigned *);
            namespace n { template <class T> __global__ void fill(T *); }
            __global__ void elsewhere(unsigned *);
            __global__ void bare(float *);
            int main() { bare<<<1, 1>>>((unsigned *)0); n::fill<int><<<1, 1>>>(0); elsewhere<<<1, 1>>>(0); }""",
        )
        # The overload would be defined twice if it got a body too.
        self.write("other.cu", "__global__ void elsewhere(unsigned *) {} __global__ void bare(float *) {}")
        replacements = [f"--replace={name}=five.ptx" for name in ("_Z4barePj", "n::fill<int>", "elsewhere")]
        self.build(*replacements, "--", "main.cu", "other.cu", "-arch=sm_90", "-o", "app")
        self.assertEqual(self.results(self.embedded("app"), "_Z4barePj", FILL_INT), ["5 5 5 5"] * 2)

    def test_without_an_architecture_the_card_gets_machine_code(self):
        result = self.build(
            "--replace",
            f"vectorAdd={EXAMPLES}/subtract.ptx",
            "--",
            EXAMPLES / "vector_add.cu",
            "-fatbin",
            "-o",
            "out.fatbin",
        )
        self.assertIn("building for sm_75 and for this machine's sm_90", result.stderr)
        self.assertIn("FADD", text := self.ptxlab("disasm", "out.fatbin").stdout)
        self.assertRegex(text, r"FADD R\d+, -?R\d+, -R\d+|FADD R\d+, -R")

    def test_cmake_rebuilds_when_the_ptx_changes(self):
        self.write(
            "a b/CMakeLists.txt",
            f"""cmake_minimum_required(VERSION 3.22)
            set(CMAKE_CUDA_COMPILER_FORCED ON)
            project(p CUDA)
            find_package(ptxlab REQUIRED PATHS "{self.program.parent}")
            add_library(app OBJECT other.cu kernels.cu)
            ptxlab_replace_kernel(app first mine.ptx)
            ptxlab_replace_kernel(app n::fill<int> mine.ptx)""",
        )
        self.write("a b/kernels.cu", KERNELS.read_text())
        self.write("a b/other.cu", 'extern "C" __global__ void first(unsigned *);')
        cmake = os.environ.get("CMAKE", "cmake")
        self.write("a b/mine.ptx", ptx("mov.u32 x, 5;"))
        self.call(cmake, "-S", "a b", "-B", "made", f"-DCMAKE_CUDA_COMPILER={NVCC}", "-DCMAKE_CUDA_ARCHITECTURES=90")
        for value in (5, 6):
            self.write("a b/mine.ptx", ptx(f"mov.u32 x, {value};"))
            self.call(cmake, "--build", "made")
            image = self.embedded("made/CMakeFiles/app.dir/kernels.cu.o")
            self.assertEqual(
                self.results(image, "first", FILL_INT, "second"), [f"{value} " * 3 + str(value)] * 2 + [SECOND]
            )


class BadInput(InjectionCase):
    def refused(self, option, *phrases, flags=FOR_90):
        self.write("out.fatbin", "old")
        self.assert_says(self.build("--replace", option, "--", KERNELS, *flags, status=FAILED), *phrases)
        self.assertEqual(self.read("out.fatbin"), b"old")

    def test_parameters_are_shown_side_by_side(self):
        self.write("mine.ptx", ptx("", parameters=".param .align 16 .b8 out[8], .param .u32 n"))
        self.refused(
            "first=mine.ptx",
            "the original has 1 and the replacement 2",
            "8 bytes at 0, aligned to 8",
            "8 bytes at 0, aligned to 16",
            "none",
        )

    def test_candidates_are_listed(self):
        self.write("mine.ptx", ptx("mov.u32 x, 5;"))
        self.refused("fill=mine.ptx", "could be any of 2 kernels", "n::fill<int>(int*)", "n::fill<short>(short*)")
        self.refused("frist=mine.ptx", "there is no kernel 'frist'", "\n  first", "\n  second")

    def test_errors_are_placed_in_the_replacement(self):
        self.write("mine.ptx", ptx("mov.u32 x, z;"))
        self.refused("first=mine.ptx", "mine.ptx:7:12: error:", "mov.u32 x, z;")
        self.write("mine.ptx", ptx("ld.global.u32 x, [bais];", before=".extern .global .u32 bais;"))
        self.refused("first=mine.ptx", "mine.ptx:4:", "did you mean 'bias'")

    def test_what_does_not_fit_is_refused_before_compiling(self):
        self.write("mine.ptx", ptx("mov.u32 x, 5;", target="sm_90"))
        self.write("mine.sass", sass("MOV R4, RZ;"))
        self.refused("first=mine.ptx", "has .target sm_90, but nvcc was asked for compute_80", flags=("-c", *BOTH))
        self.refused("first=mine.sass", "machine code for sm_90, but nvcc was asked for sm_80", flags=("-c", *BOTH))
        self.refused("first=mine.sass", "only the PTX", flags=("-c", "-arch=compute_90"))
        self.refused("first=mine.ptx", "link-time", flags=("-c", "-arch=sm_90", "-dlto"))
        self.refused("first=mine.ptx", "shell", flags=("-c", "-o", "$(touch ran).o"))
        self.refused("first=absent.ptx", "absent.ptx: error: cannot read")
        self.refused("first=mine.txt", ".ptx, .sass or .cubin")
        self.assert_says(self.build("--replace", "first=mine.ptx", "--", "a.o", status=FAILED), "no CUDA source")
        self.assert_says(
            self.build("--extract=first=mine.ptx", "--replace=first=mine.ptx", "--", KERNELS, status=FAILED),
            "would replace",
        )

    def test_no_other_instance_of_a_declared_template_is_left_empty(self):
        self.write("mine.ptx", ptx("mov.u32 x, 5;"))
        self.write(
            "k.cu", "template <class T> __global__ void f(T *); void *use[] = {(void *)f<int>, (void *)f<char>};"
        )
        result = self.build("--replace", "f<int>=mine.ptx", "--", "k.cu", "-arch=sm_90", "-ptx", status=FAILED)
        self.assert_says(result, "f<char>(char*) would be left empty")
        self.assertFalse((self.folder / "k.ptx").exists())

    def test_nvcc_does_not_write_over_the_replacement(self):
        self.write("kernels.ptx", mine := ptx("mov.u32 x, 5;"))
        for flags in (("-ptx",), ("-arch=sm_90", "-c", "--keep")):
            self.refused("first=kernels.ptx", "nvcc would write a file of its own here", flags=flags)
        self.assertEqual(self.read("kernels.ptx").decode(), mine)

    def test_an_output_that_has_the_original_is_removed(self):
        self.write("mine.ptx", ptx("mov.u32 x, 5;"))
        self.write("cache.sh", 'case "$*" in *-dryrun) exec "$@";; esac; echo cached > out.o')
        command = ("sh", "cache.sh", NVCC, KERNELS, "-arch=sm_90", "-c", "-o", "out.o")
        self.assert_says(self.ptxlab("build", "--replace=first=mine.ptx", "--", *command, status=FAILED), "from PATH")
        self.assertFalse((self.folder / "out.o").exists())

    def test_nvcc_speaks_for_itself(self):
        self.write("bad.cu", "#error not like this")
        for arguments in (("bad.cu", "-c", "-arch=sm_90"), ("--no-such-flag",)):
            plain = self.call(NVCC, *arguments, status=1)
            self.assertEqual(self.build("--", *arguments, status=1).stderr, plain.stderr)
        self.assertIn("release", self.build("--", "--version").stdout)

    def test_usage(self):
        self.assert_says(self.ptxlab("build", status=USAGE), "no command given")
        self.assert_says(self.ptxlab("build", "--replace", "mine.ptx", "--", NVCC, status=USAGE), "KERNEL=FILE")
        self.assert_says(self.ptxlab("build", "--", "no-such-nvcc", status=127), "cannot run no-such-nvcc")
