"""Source files as people really save and miswrite them."""

import codecs

from support import FAILED, FIRST_BODY_LINE, HEADER, SAXPY, SAXPY_ARGUMENTS, SAXPY_RESULT, USAGE, Case, kernel, module


class Ptx(Case):
    def test_every_way_of_saving_gives_the_same_result(self):
        text = SAXPY.read_text()
        remarked = f"// café, 核\n{text}/* − */"
        for name, content in {
            "crlf": text.replace("\n", "\r\n"),
            "bom": codecs.BOM_UTF8 + text.encode(),
            "utf-16": remarked.replace("\n", "\r\n").encode("utf-16"),
            "utf-16-be": codecs.BOM_UTF16_BE + text.encode("utf-16-be"),
            "trailing-nul": text + "\0",
            "no-final-newline": text.rstrip(),
            "utf-8-comments": remarked,
            "latin-1-comments": f"// café\n{text}".encode("latin-1"),
            "newer-version": text.replace(".version 8.0", ".version 9.9"),
        }.items():
            with self.subTest(name):
                self.assertEqual(self.values(self.write(f"{name}.ptx", content), *SAXPY_ARGUMENTS), SAXPY_RESULT)

    def test_mistakes_are_shown_in_place(self):
        for statement, culprit, phrase in [
            ("add.u32 %r1, %r1, %q1;", "%q1", "did you mean"),
            ("add.u32 %r1, %r8, 1;", "%r8", "%r8"),
            ("add.f32 %f0, %f1, %d1;", "%d1", "f32"),
            ("  mvo.u32 %r0, 1;", "mvo", "did you mean"),
            ("int i = 0;", "int", " C"),
            ("for (i = 0; i < 4; i++) {}", "for", " C"),
            ("bra nowhere;", "nowhere", "nowhere"),
        ]:
            with self.subTest(statement):
                result = self.launch(module("", statement), status=FAILED)
                message, line, caret = result.stderr.splitlines()
                column = statement.index(culprit) + 1
                self.assertRegex(message, rf"^kernel\.ptx:{FIRST_BODY_LINE}:{column}: error: .*{phrase}")
                self.assertEqual(caret.index("^"), line.index(culprit))

    def test_32_bit_addresses(self):
        result = self.launch(module("", "ret;").replace("size 64", "size 32"), status=FAILED)
        self.assert_says(result, "kernel.ptx:3:", "64")

    def test_truncated_files(self):
        text = SAXPY.read_text()
        cuts = [self.write(f"{size}.ptx", text[:size]) for size in range(text.index("saxpy("), text.rindex("}"))]
        result = self.ptxlab("check", *cuts, status=FAILED)
        self.assertEqual(result.stdout, "")
        for cut in cuts:
            self.assertRegex(result.stderr, rf"(?m)^{cut}:\d+:\d+: error: ")

    def test_files_that_are_not_ptx(self):
        for name in self.write("empty.ptx", ""), self.write("junk.ptx", bytes(range(256))), "absent.ptx", ".":
            self.assert_says(self.launch(name, status=FAILED), name, "error: ")
        self.assert_says(self.launch(self.write("k.sass", ""), status=FAILED), "the file is empty")

    def test_choosing_a_kernel(self):
        store = "ld.param.u64 %d0, [p]; st.u32 [%d0], {};"
        source = HEADER + kernel(".param .u64 p", store.format(1), "first")
        source += kernel(".param .u64 p", store.format(2), "_Z6secondPi")
        for name, value in ("first", "1"), ("_Z6secondPi", "2"), ("second", "2"), ("second(int*)", "2"):
            self.assertEqual(self.values(source, "--kernel", name, "out:u32:1"), [value])
        self.assert_says(self.launch(source, "out:u32:1", status=USAGE), "first", "second", "--kernel")
        self.assert_says(self.launch(source, "--kernel", "frist", status=USAGE), "did you mean", "first")
        self.assert_says(self.launch(HEADER, status=FAILED), "no kernel")


class Cuda(Case):
    def test_includes_defines_and_printf(self):
        self.write("my headers/base.h", "#define BASE 100\n")
        self.write(
            "k.cu",
            """#include "base.h"
            __global__ void fill(int *out, int offset) {
                out[threadIdx.x] = BASE + STEP * threadIdx.x + offset;
                if (threadIdx.x == 0) printf("hello %d\\n", offset);
            }""",
        )
        line = ["k.cu", "-I", "my headers", "--block", 2, "out:s32:2", -1]
        self.assertEqual(self.values(*line, "-DSTEP=10"), ["hello -1", "99", "109"])
        self.assertEqual(self.values(*line, "-D", "STEP=20"), ["hello -1", "99", "119"])

    def test_errors_name_the_line(self):
        self.write("k.cu", "__global__ void k(int *p)\n{\n    *p = missing;\n}\n")
        result = self.launch("k.cu", "out:s32:1", status=FAILED)
        self.assertRegex(result.stderr, r"k\.cu:3:.*error: .*missing")

    def test_a_cubin_is_not_written_as_ptx(self):
        self.write("k.cu", "__global__ void k() {}")
        self.write("k.ptx", "edited by hand")
        self.assert_says(self.ptxlab("compile", "k.cu", "-o", "k.ptx", status=USAGE), "not PTX")
        self.assertEqual(self.read("k.ptx"), b"edited by hand")

    def test_first_mistakes_say_how_to_mend_them(self):
        self.write("template.cu", "template <class T> __global__ void scale(T *p) { *p = 2; }")
        self.assert_says(self.launch("template.cu", "out:f32:1", status=FAILED), "no kernels", "instantiated")
        self.write("shared.cu", "extern __shared__ int s[]; __global__ void k(int *p) { s[*p] = 1; }")
        result = self.ptxlab("run", "--engine", "cpu", "shared.cu", "out:s32:1", status=FAILED)
        self.assert_says(result, "out-of-bounds", "--shared")
        half = module(".param .align 2 .b8 h[2]", "ret;")
        self.assert_says(self.launch(half, 1.5, status=USAGE), "f16:1.5")
        self.launch(half, "f16:1.5")

    def test_faults_name_the_source_line(self):
        folder = "café 1"
        self.write(f"{folder}/put.h", "__device__ inline void put(int *p)\n{\n    p[1] = 1;\n}\n")
        source = '#include "put.h"\n__global__ void k(int *p)\n{\n    *p = 0;\n    put(p);\n}\n'
        for name, host_code in ("k.cu", ""), ("host.cu", "#include <vector>\nint main() {}\n"):
            with self.subTest(name):
                quoted = self.write(f'{folder}/"{name}', source + host_code)
                self.assertEqual(self.values(quoted, "out:s32:2"), ["0", "1"])
                path = self.write(f"{folder}/{name}", source + host_code)
                result = self.ptxlab("run", "--engine", "cpu", path, "out:s32:1", status=FAILED)
                header, caller = result.stderr.splitlines()[-2:]
                self.assertRegex(header, f"{folder}/put.h:3: note: compiled from here$")
                self.assertEqual(caller, f"{path}:5: note: inlined here")
