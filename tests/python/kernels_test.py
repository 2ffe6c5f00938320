"""Loading, launching and building kernels, on whatever device there is."""

import contextlib
import io
import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import unittest
from pathlib import Path

import numpy as np
import ptxlab
import sympy
from numpy.testing import assert_allclose, assert_array_equal

SAXPY = Path(__file__).resolve().parents[2] / "examples/saxpy.ptx"
HEADER = ".version 8.0\n.target sm_75\n.address_size 64\n"


class Launching(unittest.TestCase):
    def test_numpy_arrays_go_there_and_back(self):
        x, out = np.arange(8, dtype=np.float32), np.zeros(8, np.float32)
        x.flags.writeable = False
        ptxlab.load(SAXPY).kernel()(4, 2.5, x[::2], np.ones(4, np.float32), out[::-2], block=4)
        assert_array_equal(out, [0, 16, 0, 11, 0, 6, 0, 1])

    def test_an_input_does_not_undo_an_output_that_it_overlaps(self):
        memory = np.ones(4, np.float32)
        ptxlab.load(str(SAXPY)).kernel()(np.int32(4), 2, memory[:], memory[:], memory[:], block=4)
        assert_array_equal(memory, [3, 3, 3, 3])

    def test_buffers_stay_on_their_device(self):
        device = pickle.loads(pickle.dumps(ptxlab.Device("cpu")))
        kernel = ptxlab.load(SAXPY.read_text(), device=device).kernel("saxpy")
        x, total = device.upload([1, 2], np.float32), device.zeros(2)
        for _ in range(3):
            self.assertEqual(kernel(2, 1, x, total, total, block=2), "cpu")
        assert_array_equal(total, [3, 6])

    def test_errors_carry_the_diagnostic_through_a_pickle(self):
        with self.assertRaises(ptxlab.InputError) as caught:
            ptxlab.load(HEADER + ".entry k() {\n  mov.u32 %r, 1;\n}")
        error = pickle.loads(pickle.dumps(caught.exception))
        self.assertEqual((error.line, error.column), (5, 11))
        self.assertIn("%r", error.message)
        self.assertIn("mov.u32 %r, 1;\n", str(error))

    def test_wrong_arguments(self):
        kernel, array = ptxlab.load(SAXPY, device="cpu").kernel(), np.zeros(1, np.float32)
        for arguments, words in [
            ((1,), "takes 5 arguments"),
            ((1.5, 1, array, array, array), "parameter 1 .* not 1.5"),
            ((2**32, 1, array, array, array), "parameter 1"),
            ((1, array, array, array, array), "parameter 2 .* not an array"),
            ((1, 1, [0], array, array), "not a list"),
        ]:
            self.assertRaisesRegex(ptxlab.ArgumentError, words, kernel, *arguments)
        self.assertRaisesRegex(ptxlab.FaultError, "past the end", kernel, 2, 1, array, array, array, block=2)
        self.assertRaisesRegex(ptxlab.ArgumentError, "whole number", kernel, 1, 1, array, array, array, grid=1000 / 256)
        self.assertRaisesRegex(ptxlab.ArgumentError, "gpu:N", ptxlab.Device, "tpu")
        self.assertRaises(ptxlab.Error, ptxlab.Device, "gpu:999")

    def test_printf_on_the_cpu_reaches_stdout(self):
        source = '__global__ void k(int n) { printf("block %d of %d\\n", blockIdx.x, n); }'
        kernel = ptxlab.load(source, language="cuda", device="cpu").kernel()
        for engine in "cpu", "quick-cpu":
            with contextlib.redirect_stdout(io.StringIO()) as printed:
                kernel(8, grid=8, engine=engine)
            self.assertCountEqual(printed.getvalue().splitlines(), [f"block {i} of 8" for i in range(8)])

    def test_cuda_takes_defines_and_headers(self):
        source = '#include "step.h"\n__global__ void k(int *out) { *out = BASE + STEP + FLAG + 2 * TRUTH; }'
        defines, out = {"BASE": 300, "FLAG": None, "TRUTH": True}, np.zeros(1, np.int32)
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "step.h").write_text("#define STEP 20\n")
            for include in folder, [Path(folder)]:
                ptxlab.load(source, language="cuda", defines=defines, include=include).kernel()(out, timeout=None)
                self.assertEqual(out[0], 323)
        self.assertRaisesRegex(ptxlab.ArgumentError, "a dict", ptxlab.load, source, defines="BASE=1")

    def test_module_variables(self):
        module = ptxlab.load(
            HEADER + ".global .u32 totals[3] = {1, 2, 3}; .const .u32 step;\n"
            ".entry k() { .reg .u32 r; ld.const.u32 r, [step]; red.global.add.u32 [totals+8], r; }"
        )
        module.write("step", np.uint32(40))
        module.write("totals", np.array([8, 7], ">u4")[::-1])
        module.kernel()()
        assert_array_equal(module.read("totals", np.uint32), [7, 8, 43])
        self.assertRaisesRegex(ptxlab.ArgumentError, "12 bytes", module.read, "totals", np.float64)
        self.assertRaisesRegex(ptxlab.ArgumentError, "typed numbers", module.write, "step", 1)
        self.assertRaisesRegex(ptxlab.ArgumentError, "do not fit", module.write, "step", bytes(5))
        self.assertRaises(ptxlab.NotFoundError, module.read, "missing", np.uint8)

    def test_other_threads_run_during_a_launch(self):
        kernel = ptxlab.load(HEADER + ".entry k() { L: bra L; }", device="cpu").kernel()
        self.assertRaises(ptxlab.TimedOutError, kernel, timeout=0.01)
        spinner = threading.Thread(target=lambda: self.assertRaises(ptxlab.TimedOutError, kernel, timeout=0.3))
        spinner.start()
        turns = 0
        while spinner.is_alive():
            turns += 1
            time.sleep(0.001)
        self.assertGreater(turns, 10)


@unittest.skipUnless("PTXLAB_LIBRARY" in os.environ, "this needs a build in place")
class InPlace(unittest.TestCase):
    def run_python(self, *arguments, **environment):
        command = [sys.executable, "-B", *arguments]
        return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=False)

    def test_the_package_runs_the_builds_command(self):
        self.assertIn(ptxlab.__version__, self.run_python("-m", "ptxlab", "--version").stdout)
        with tempfile.TemporaryDirectory() as folder:
            (deep := Path(folder, "a/b")).mkdir(parents=True)
            result = self.run_python("-m", "ptxlab", PTXLAB_LIBRARY=shutil.copy(os.environ["PTXLAB_LIBRARY"], deep))
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, "^ptxlab: error: there is no ptxlab command")

    def test_dlclose_leaves_the_code_for_the_librarys_threads(self):
        script = """import _ctypes, os
path = os.environ["PTXLAB_LIBRARY"]
_ctypes.dlclose(_ctypes.dlopen(path))
_ctypes.dlopen(path, os.RTLD_NOLOAD)"""
        self.assertEqual(self.run_python("-c", script).returncode, 0)


class Building(unittest.TestCase):
    def test_control_flow_shared_memory_and_numpy_functions(self):
        b = ptxlab.Builder("waves")
        x, total, terms = b.pointer("f64", "x"), b.pointer("s64"), b.parameter("s32")
        i, mirror = b.index(), b.shared("f64", 32)
        series = b.variable(b.number("f64", 0))
        with b.range(1, terms + 1) as k, b.if_(k % 2 == 1):
            series.set(series + np.sin(x[i] * k.to("f64")) / k.to("f64"))
            b.else_()
            total.atomic_add(0, (i.to("s64") << 40) - 1)
        mirror[31 - i] = b.select(series > 0, series**2, np.arctan2(1, series))
        b.barrier()
        x[i] = mirror[i]

        start = np.linspace(-3, 3, 32)
        sums = sum(np.sin(start * k) / k for k in (1, 3, 5))
        for kernel in (b.load(), ptxlab.load(b.ptx()).kernel("waves")):
            values, count = start.copy(), np.zeros(1, np.int64)
            kernel(values, count, 5, block=32)
            assert_allclose(values[::-1], np.where(sums > 0, sums**2, np.arctan2(1, sums)), rtol=1e-14)
            self.assertEqual(count[0], 2 * ((496 << 40) - 32))

    def test_integer_operators_are_numpys(self):
        left, right = (grid.ravel() for grid in np.meshgrid([-7, -6, 0, 6, 7], [-3, -1, 2, 9]))
        functions = [np.floor_divide, np.mod, np.fmod, np.logical_and, np.logical_xor, np.bitwise_or]
        functions += [lambda x, y: np.logical_not(x), lambda x, y: np.where(x < y, ~x, np.clip(x, -1, 2))]
        for type, dtype in (("s32", "i4"), ("s64", "i8"), ("u32", "u4")):
            b, x, y = ptxlab.Builder(), (left % 9 if type == "u32" else left).astype(dtype), right.astype(dtype)
            xs, ys, out, i = b.pointer(type), b.pointer(type), b.pointer(type), b.index()
            chosen = functions[:-1] if type == "u32" else functions
            for row, function in enumerate(chosen):
                out[i + row * x.size] = function(xs[i], ys[i]).to(type)
            results = np.zeros((len(chosen), x.size), dtype)
            b.load()(x, y, results, block=x.size)
            assert_array_equal(results, [function(x, y) for function in chosen])

    def test_a_loop_accumulates_in_a_variable_and_in_nothing_else(self):
        b = ptxlab.Builder()
        memory = b.pointer("s32")
        total, lost = b.variable(b.number("s32", 0)), b.number("s32", 0)
        with b.range(0, 4) as k:
            total += memory[k]
            self.assertRaisesRegex(ptxlab.ArgumentError, "only a Builder.variable", lost.__iadd__, 1)
            self.assertRaisesRegex(ptxlab.ArgumentError, "only a Builder.variable", memory.__iadd__, 1)
            lost = lost + memory[k]
            k += 10
        self.assertRaisesRegex(ptxlab.ArgumentError, "made in a loop", memory.__setitem__, 0, lost)
        self.assertRaisesRegex(ptxlab.ArgumentError, "counts up", b.range(3, 0, -1).__enter__)
        memory[0] = total
        values = np.array([1, 2, 3, 4], np.int32)
        b.load()(values)
        assert_array_equal(values, [10, 2, 3, 4])
        self.assertRaisesRegex(ptxlab.ArgumentError, "int32, not of int64", b.load(), values.astype(np.int64))

    def test_a_value_is_used_only_where_it_is_sure_to_have_been_made(self):
        b = ptxlab.Builder()
        memory = b.pointer("s32")
        with b.loop():
            with b.if_(memory[0] > 5):
                first = memory[1]
                b.else_()
                self.assertRaisesRegex(ptxlab.ArgumentError, "or a branch", abs, first)
                second = memory[2]
            self.assertRaisesRegex(ptxlab.ArgumentError, "or a branch", abs, second)
            memory[0] = always = memory[0] + 1
            with b.if_(always > 2):
                b.break_if(always > 3)
            skipped = always + 1
        self.assertRaisesRegex(ptxlab.ArgumentError, "made in a loop", abs, skipped)
        memory[1] = always
        values = np.zeros(3, np.int32)
        b.load()(values)
        assert_array_equal(values, [4, 4, 0])

    def test_sympy_shares_subexpressions(self):
        x, y = sympy.symbols("x y")
        shared = sympy.exp(-x * y) / (1 + x**2) ** sympy.Rational(3, 2)
        expressions = [shared + 1, sympy.Piecewise((shared, (x > 0) & (y < 3)), (sympy.Max(x, y, 0.5), True)), 2]
        b = ptxlab.Builder()
        memory = b.pointer("f64")
        symbols = {x: memory[0], y: memory[1]}
        for index, value in enumerate(b.sympy(expressions, symbols)):
            memory[index] = value
        self.assertEqual(b.ptx().count("sqrt"), 1)
        for point in ([0.7, 1.3], [-0.7, 0.1]):
            values = np.array([*point, 0])
            b.load()(values)
            assert_allclose(values, sympy.lambdify((x, y), expressions, "math")(*point), rtol=1e-14)

    def test_mistakes_are_raised_at_once(self):
        single, double = (b := ptxlab.Builder()).parameter("f32"), b.parameter("f64")
        self.assertRaisesRegex(TypeError, "if_", bool, single > 0)
        self.assertRaisesRegex(ptxlab.ArgumentError, "another builder", lambda: single + ptxlab.Builder().index())
        self.assertRaisesRegex(ptxlab.ArgumentError, "cannot take f64", b.pointer("f32").__setitem__, 0, double)
        self.assertRaisesRegex(ptxlab.InputError, "gamma", b.sympy, [sympy.gamma("x")], {sympy.Symbol("x"): double})
        self.assertRaisesRegex(ptxlab.ArgumentError, "add needs f32 here, not f64", lambda: single + double)

    def test_a_machine_with_its_own_opcode(self):
        source = ".func (.param .b32 r) half(.param .b32 a) {.reg .b32 %a; ld.param.b32 %a, [a]; shr.u32 %a, %a, 1;"
        machine = ptxlab.VirtualMachine(HEADER + source + "st.param.b32 [r], %a; ret; }", ["half"])
        steps = [("variable", 0), ("half", 0), ("copy", 0), ("jump_if", 1)]
        programs = ptxlab.Tokens([[machine.token(*step) for step in steps], [machine.token("variable"), 16, 0, 0]])
        results, faults = machine.run(programs, [[[6], [2**31]]], max_steps=20)
        assert_array_equal(results[:, :, 0], [[0, 0], [3, 2**30]])
        assert_array_equal(faults, [[ptxlab.Fault.NONE, ptxlab.Fault.STEPS], [0, 0]])

    def test_a_wide_machine_takes_only_whole_constants(self):
        machine, data = ptxlab.VirtualMachine(HEADER, [], bits=64), np.zeros((1, 1, 2), np.uint32)
        tokens = [[machine.token("constant", 1)]]
        assert_array_equal(machine.run(ptxlab.Tokens(tokens, [[1, 2], [3, 4]]), data)[0], [[[3, 4]]])
        self.assertRaisesRegex(ptxlab.ArgumentError, "constants, 2", machine.run, ptxlab.Tokens(tokens, [1, 3]), data)


if __name__ == "__main__":
    unittest.main()
