"""CuPy's and PyTorch's arrays are used in place, and in their current stream.

In each test a slow kernel comes first in a side stream, so work that went to any other stream would see old data.
"""

import contextlib
import importlib.util
import sys
import unittest
from pathlib import Path

import numpy as np
import ptxlab
from numpy.testing import assert_allclose, assert_array_equal

SAXPY = Path(__file__).resolve().parents[2] / "examples/saxpy.ptx"
ROWS = 5000


def slow_fill():
    b = ptxlab.Builder("slow_fill")
    out, value = b.pointer("f32"), b.parameter("f32")
    with b.range(0, 200):
        b.instruction("nanosleep.u32", b.number("u32", 1_000_000))
    out[b.index()] = value
    return b.load("gpu:0")


class WithLibrary:
    def test_launches_and_batches_follow_the_stream(self):
        fill, saxpy = slow_fill(), ptxlab.load(SAXPY, device="gpu:0").kernel()
        batch = ptxlab.Batch(["a - 2 * b", "a"], variables="ab")
        table, out = self.zeros((2, ROWS)), self.zeros((ROWS,))
        for value in (1, 3):  # The first turn loads the code, which waits for the GPU.
            with self.side_stream() as is_busy:
                fill(table, value, grid=100, block=100)
                saxpy(ROWS, 2, table[0], table[1], out, grid=50, block=100)
                values, losses = batch.values(table.T), batch.losses({"a": table[0], "b": out}, out)
                self.assertTrue(is_busy() or value == 1)
                self.assertIsInstance(values, type(table))
                assert_array_equal(self.to_numpy(values), [[-value] * ROWS, [value] * ROWS])
                assert_allclose(self.to_numpy(losses), [64 * value**2, 4 * value**2])

    def test_a_kernel_mutates_programs_between_evaluations(self):
        x, add, multiply = ptxlab.token("variable"), ptxlab.token("add"), ptxlab.token("mul")
        tokens = self.from_numpy(np.array([[x, x, add]] * 3, np.int32))
        b = ptxlab.Builder()
        b.pointer("u32")[3 * b.index() + 2] = b.select(b.index() == 0, b.number("u32", multiply), 0xDEADBEEF)
        batch, data = ptxlab.Batch(ptxlab.Tokens(tokens)), self.from_numpy(np.array([3.0]))
        assert_array_equal(self.to_numpy(batch.values(data)), [[6], [6], [6]])
        b.load("gpu:0")(tokens, block=2)
        assert_array_equal(self.to_numpy(batch.values(data)), [[9], [np.nan], [6]])
        assert_array_equal(self.to_numpy(batch.faults), [0, ptxlab.Fault.OPERATOR, 0])

    def test_data_is_not_copied(self):
        table, batch = self.zeros((3, 1 << 20)), ptxlab.Batch("a + b", variables="ab")
        data, target = table[:2].T, table[2]
        with self.count_allocations() as allocated:
            assert_array_equal(self.to_numpy(batch.losses(data, target)), [0])
            self.assertLess(allocated(), 1 << 16)

    def test_arrays_that_cannot_be_used(self):
        table = self.zeros((4, 4))
        saxpy = ptxlab.load(SAXPY, device="gpu:0").kernel()
        self.assertRaisesRegex(ptxlab.ArgumentError, "contiguous", saxpy, 4, 1, table[:, 0], table, table)
        self.assertRaisesRegex(ptxlab.ArgumentError, "on a GPU", ptxlab.evaluate, "x0", table, device="cpu")


@unittest.skipUnless(importlib.util.find_spec("cupy"), "CuPy is not installed")
class WithCupy(WithLibrary, unittest.TestCase):
    def setUp(self):
        self.cupy = importlib.import_module("cupy")
        self.from_numpy, self.to_numpy = self.cupy.asarray, self.cupy.asnumpy

    def zeros(self, shape):
        return self.cupy.zeros(shape, np.float32)

    @contextlib.contextmanager
    def side_stream(self):
        self.cupy.cuda.Device().synchronize()
        with self.cupy.cuda.Stream(non_blocking=True) as stream:
            yield lambda: not stream.done

    @contextlib.contextmanager
    def count_allocations(self):
        pool = self.cupy.cuda.MemoryPool()
        with self.cupy.cuda.using_allocator(pool.malloc):
            yield pool.total_bytes


@unittest.skipUnless(importlib.util.find_spec("torch"), "PyTorch is not installed")
class WithTorch(WithLibrary, unittest.TestCase):
    def setUp(self):
        self.torch = importlib.import_module("torch")
        self.from_numpy, self.to_numpy = lambda array: self.torch.tensor(array).cuda(), lambda t: t.cpu().numpy()

    def zeros(self, shape):
        return self.torch.zeros(shape, device="cuda", requires_grad=True)

    @contextlib.contextmanager
    def side_stream(self):
        self.torch.cuda.synchronize()
        stream = self.torch.cuda.Stream()
        with self.torch.cuda.stream(stream):
            yield lambda: not stream.query()

    @contextlib.contextmanager
    def count_allocations(self):
        self.torch.cuda.reset_peak_memory_stats()
        before = self.torch.cuda.memory_allocated()
        yield lambda: self.torch.cuda.max_memory_allocated() - before

    def test_an_evaluation_can_be_captured_in_a_graph(self):
        batch, data = ptxlab.Batch("x * x"), self.from_numpy(np.array([3.0], np.float32))
        batch.values(data)
        graph = self.torch.cuda.CUDAGraph()
        with self.torch.cuda.graph(graph):
            values = batch.values(data)
        data += 1
        graph.replay()
        assert_array_equal(self.to_numpy(values), [[16]])


if __name__ == "__main__":
    if not ptxlab.Device().is_gpu or not any(map(importlib.util.find_spec, ("cupy", "torch"))):
        print("skipped: this needs a GPU, and CuPy or PyTorch")
        sys.exit(77)
    unittest.main()
