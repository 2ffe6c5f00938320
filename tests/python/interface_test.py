"""Arrays of a library that offers nothing but __cuda_array_interface__."""

import sys
import unittest

import numpy as np
import ptxlab
from numpy.testing import assert_array_equal


class Foreign:
    def __init__(self, buffer, shape, offset=0, **fields):
        self.__cuda_array_interface__ = (
            buffer.__cuda_array_interface__ | {"shape": shape, "data": (buffer.address + offset, False)} | fields
        )


class Interface(unittest.TestCase):
    def setUp(self):
        self.buffer = ptxlab.Device("gpu").upload(np.arange(6.0))

    def test_a_batch_follows_the_strides(self):
        backward = Foreign(self.buffer, (3, 2), 32, strides=(-16, 8), stream=1)
        assert_array_equal(ptxlab.evaluate("x0 + 10 * x1", backward), [[54, 32, 10]])

    def test_a_kernel_writes_in_place(self):
        b = ptxlab.Builder()
        b.pointer("f64")[0] += 40
        b.load("gpu")(Foreign(self.buffer, (1,), 8), engine="quick")
        assert_array_equal(self.buffer, [0, 41, 2, 3, 4, 5])

    def test_what_cannot_be_used(self):
        column = Foreign(self.buffer, (6,))
        self.assertRaisesRegex(ValueError, "mask", ptxlab.evaluate, "x0", Foreign(self.buffer, (6,), mask=column))
        self.assertRaisesRegex(ValueError, "one array", ptxlab.evaluate, "x", {"x": column})


if __name__ == "__main__":
    if not ptxlab.Device().is_gpu:
        print("skipped: this needs a GPU")
        sys.exit(77)
    unittest.main()
