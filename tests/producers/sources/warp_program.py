"""Has NVIDIA Warp compile kernels and their adjoints, with no GPU. The argument is the folder for the launches."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import warp as wp
from corpus.launch import Launch
from warp._src.types import launch_bounds_t

THREADS, BLOCK, SHARED_BYTES = 256, 256, 16384


@wp.kernel
def rotate(x: wp.array(dtype=wp.vec3), out: wp.array(dtype=wp.vec3)):
    v = x[wp.tid()]
    turn = wp.quat_slerp(wp.quat_rpy(v[0], v[1], v[2]), wp.quat_from_axis_angle(wp.normalize(v), 0.7), 0.3)
    out[wp.tid()] = wp.quat_rotate(turn, wp.cross(v, wp.vec3(1.0, 2.0, 3.0)))


@wp.kernel
def invert(x: wp.array(dtype=wp.mat44d), out: wp.array(dtype=wp.mat44d)):
    m = x[wp.tid()]
    out[wp.tid()] = wp.inverse(m) * wp.determinant(m)


@wp.kernel
def decompose(x: wp.array(dtype=wp.mat33), out: wp.array(dtype=wp.mat33)):
    u, sigma, v = wp.svd3(x[wp.tid()])
    out[wp.tid()] = u * wp.diag(sigma) + wp.transpose(v)


@wp.kernel
def compose(x: wp.array(dtype=wp.transform), out: wp.array(dtype=wp.transform)):
    t = x[wp.tid()]
    out[wp.tid()] = wp.transform_multiply(t, wp.transform_multiply(t, wp.transform_inverse(t)))


@wp.kernel
def swirl(x: wp.array(dtype=wp.vec2), out: wp.array(dtype=wp.vec2)):
    state = wp.rand_init(7, wp.tid())
    out[wp.tid()] = wp.curlnoise(state, x[wp.tid()]) * wp.randn(state)


@wp.kernel
def escape(x: wp.array(dtype=wp.vec2), out: wp.array(dtype=wp.vec2)):
    z = x[wp.tid()] * 0.3
    for _ in range(wp.tid() % 23):
        if wp.length_sq(z) < 4.0:
            z = wp.vec2(z[0] * z[0] - z[1] * z[1] - 0.4, 2.0 * z[0] * z[1] + 0.6)
    out[wp.tid()] = z


@wp.kernel
def soften(x: wp.array(dtype=wp.vec4h), out: wp.array(dtype=wp.vec4h)):
    v = x[wp.tid()]
    out[wp.tid()] = wp.cw_mul(v, v) * wp.tanh(wp.dot(v, v)) + wp.min(v, -v)


@wp.kernel
def tally(x: wp.array(dtype=float), out: wp.array(dtype=float)):
    wp.atomic_add(out, wp.tid() % 7, wp.floor(x[wp.tid()] * 9.0))
    wp.atomic_max(out, 7 + wp.tid() % 5, x[wp.tid()])


@wp.kernel
def scan_tile(x: wp.array(dtype=int), out: wp.array(dtype=int)):
    tile = wp.tile_load(x, shape=THREADS, storage="shared")
    wp.tile_store(out, wp.tile_scan_inclusive(tile) + wp.tile_broadcast(wp.tile_max(tile), shape=(THREADS,)))


def random_array(kind, seed):
    array = wp.zeros(THREADS, dtype=kind, device="cpu")
    view = array.numpy()
    view[...] = np.random.default_rng(seed).normal(size=view.shape) * (1000 if view.dtype.kind == "i" else 1)
    return array


def save(kernel, direction, ptx, folder):
    """An adjoint takes the arrays of its kernel, and then one more for each."""
    arrays = [random_array(kernel.adj.args[0].type.dtype, seed) for seed in range(2 if direction == "forward" else 4)]
    parameters = [bytes(launch_bounds_t(THREADS)), *(bytes(array.__ctype__()) for array in arrays)]
    buffers = [(array.ptr, array.numpy().tobytes()) for array in arrays]
    name = f"{kernel.get_mangled_name()}_cuda_kernel_{direction}"
    Launch(name, ptx, (1, 1, 1), (BLOCK, 1, 1), SHARED_BYTES, parameters, buffers).write(folder / f"{name}.launch")


with tempfile.TemporaryDirectory() as scratch:
    wp.config.kernel_cache_dir = scratch
    (compiled,) = wp.compile_aot_module(sys.modules[__name__], arch=90, module_dir=scratch, use_ptx=True)
    for kernel in (rotate, invert, decompose, compose, swirl, escape, soften, tally, scan_tile):
        for direction in ("forward",) if kernel in (tally, scan_tile) else ("forward", "backward"):
            save(kernel, direction, compiled.read_bytes(), Path(sys.argv[1]))
