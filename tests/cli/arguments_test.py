"""Each form of ARG reaches the kernel with the right bytes. Python's struct module gives the expected ones."""

import random
import struct
from decimal import Decimal

from support import COPY, FAILED, SAXPY, USAGE, Case, module, npy, parse_npy


def echo(declaration, size):
    """A kernel that stores its first parameter through its second."""
    moves = "".join(f"ld.param.u8 %h, [value+{i}]; st.u8 [%d0+{i}], %h;\n" for i in range(size))
    return module(f".param {declaration}, .param .u64 target", f"ld.param.u64 %d0, [target];\n{moves}")


class Scalars(Case):
    def assert_passes(self, declaration, argument, expected):
        with self.subTest(declaration=declaration, argument=argument):
            values = self.values(echo(declaration, len(expected)), argument, f"out:u8:{len(expected)}")
            self.assertEqual(bytes(map(int, values)), expected)

    def test_values(self):
        for declared, argument, code, value in [
            ("u8", "255", "B", 255),
            ("u32", "-5", "i", -5),
            ("s32", "0xffffffff", "i", -1),
            ("u64", "u64:0x10", "Q", 16),
            ("s64", "-9223372036854775808", "q", -(2**63)),
            ("f32", "2", "f", 2.0),
            ("f32", "-inf", "f", float("-inf")),
            ("f64", "-.1", "d", -0.1),
            ("b32", "2", "I", 2),
            ("b32", "2.0", "f", 2.0),
            ("b64", "1e3", "d", 1000.0),
            ("u16", "f16:1.5", "e", 1.5),
        ]:
            self.assert_passes(f".{declared} value", argument, struct.pack(f"<{code}", value))

    def test_structures(self):
        content = struct.pack("<dih", 1.5, -2, 3).ljust(16, b"\0")
        self.assert_passes(".align 8 .b8 value[16]", "bytes:" + self.write("point.bin", content), content)
        self.assert_passes(".align 2 .b8 value[2]", "bf16:1.5", struct.pack("<f", 1.5)[2:])

    def test_mismatches_show_the_parameters(self):
        self.write("three.bin", b"abc")
        for declaration, argument, phrase in [
            (".u32 value", "1.5", "'1.5' is not an integer"),
            (".u32 value", "4294967296", "out of range"),
            (".u32 value", "-2147483649", "out of range"),
            (".f32 value", "1e39", "out of range"),
            (".u32 value", "f32:1", "it is f32, but the parameter is .u32"),
            (".f32 value", "s32:1", "it is s32, but the parameter is .f32"),
            (".u64 value", "u32:1", "u32 has 4 bytes, but the parameter has 8"),
            (".u32 value", "iota:u32:4", "not a 64-bit address"),
            (".f64 value", "iota:f64:4", "not a 64-bit address"),
            (".u64 value", "three.bin", "did you mean 'in:three.bin'"),
            (".b8 value[4]", "7", "pass bytes:FILE"),
            (".b8 value[4]", "bytes:three.bin", "the file has 3 bytes, but the parameter has 4"),
        ]:
            with self.subTest(declaration=declaration, argument=argument):
                result = self.launch(echo(declaration, 1), argument, "out:u8:1", status=USAGE)
                self.assert_says(result, f"argument 1 ({argument})", phrase, "value", "target")

    def test_wrong_number_of_arguments(self):
        few = self.launch(SAXPY, 4, 2.5, status=USAGE)
        self.assert_says(few, "too few arguments: saxpy takes 5, but 2 were given")
        self.assertRegex(few.stderr, r"2 +\.f32 +a +given 2\.5\n +3 +\.u64 +x +missing")
        self.assert_says(self.launch(module("", "ret;"), 1, status=USAGE), "too many arguments")


class Buffers(Case):
    def copy(self, argument, size):
        self.launch(COPY, size, argument, f"out:u8:{size}:copy.bin")
        return self.read("copy.bin")

    def test_iota(self):
        self.assertEqual(self.copy("iota:u8:300", 300), bytes(i % 256 for i in range(300)))
        self.assertEqual(self.copy("iota:f16:2100", 4200), struct.pack("<2100e", *range(2100)))
        self.assertEqual(self.copy("iota:i64:3", 24), struct.pack("<3q", 0, 1, 2))

    def test_list(self):
        self.assertEqual(self.copy("list:s16:-1, 0x10,7", 6), struct.pack("<3h", -1, 16, 7))

    def test_rand_is_uniform_and_repeatable(self):
        first = self.copy("rand:f16:4000", 8000)
        self.assertEqual(self.copy("rand:f16:4000", 8000), first)
        values = struct.unpack("<4000e", first)
        self.assertTrue(0 <= min(values) < 0.01 and 0.99 < max(values) < 1)
        self.assertAlmostEqual(sum(values) / len(values), 0.5, delta=0.02)

    def test_two_rand_buffers_differ(self):
        differences = self.values(SAXPY, "--block", 8, 8, -1, "rand:f32:8", "rand:f32:8", "out:f32:8")
        self.assertEqual(len(set(differences)), 8)

    def test_doubles_have_the_digits_that_python_gives(self):
        data = random.Random(1).randbytes(8 * 500) + struct.pack("<200d", *(2.0**-i for i in range(1, 201)))
        printed = self.values(COPY, len(data), "in:" + self.write("doubles.bin", data), "out:f64:700")
        expected = [Decimal(repr(value)) for value in struct.unpack("<700d", data)]
        self.assertEqual(list(map(Decimal, printed)), expected)

    def test_npy_out(self):
        self.assertEqual(self.values(COPY, 8, "list:f32:1.5,-2", "out:f32:3:result.npy"), [])
        self.assertEqual(parse_npy(self.read("result.npy")), ("<f4", (3,), struct.pack("<3f", 1.5, -2, 0)))

    def test_inout_keeps_type_and_shape(self):
        self.write("12:30.npy", npy(">i2", (2, 3), struct.pack(">6h", 0, 3, 1, 4, 2, 5), fortran_order=True))
        self.launch(COPY, 2, "list:s16:-9", "inout:12:30.npy:12:30.npy")
        self.assertEqual(parse_npy(self.read("12:30.npy")), ("<i2", (2, 3), struct.pack("<6h", -9, 1, 2, 3, 4, 5)))

    def test_empty_buffers(self):
        self.assertEqual(self.values(COPY, 0, "in:" + self.write("empty.bin", b""), "out:f32:0"), [])

    def test_a_buffer_too_large_for_memory(self):
        for count in 2**50, 2**62 + 1:
            self.assert_says(self.launch(COPY, 0, 0, f"out:f32:{count}", status=FAILED), "not enough memory")
