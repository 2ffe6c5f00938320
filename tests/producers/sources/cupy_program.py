"""Has CuPy generate kernels. The argument says which share of them: 0, 1 or 2."""

import sys

import cupy as cp
import cupyx.scipy.ndimage as ndimage
import cupyx.scipy.special as special
import numpy as np

cp.cuda.set_allocator(None)  # Each array is then an allocation of its own.
host = np.random.default_rng(1).integers(1, 200, (24, 40))


def array(kind, scale=1):
    return cp.asarray((host * scale).astype(kind))


f16, f32, f64 = (array(kind, 1 / 32) for kind in ("f2", "f4", "f8"))
i8, u8, i32, i64 = (array(kind) for kind in ("i1", "u1", "i4", "i8"))
c64, c128 = (array(kind, (1 + 0.5j) / 64) for kind in ("c8", "c16"))
order = cp.asarray(np.random.default_rng(2).permutation(24))

WORK = [
    lambda: f16 * f16[::-1] + f16,
    lambda: cp.tanh(f16),
    lambda: cp.exp(f32),
    lambda: cp.log1p(f64),
    lambda: cp.arctan2(f32, f32[0]),
    lambda: cp.logaddexp(f64, f64[:, :1]),
    lambda: f32 // f32[::-1],
    lambda: i64 % i64[::-1],
    lambda: i8 // i8[0],
    lambda: cp.gcd(i32, i32[::-1]),
    lambda: i64**3,
    lambda: u8 << 2,
    lambda: c64 / c64[0],
    lambda: cp.sqrt(c128),
    lambda: cp.exp(c64),
    lambda: cp.abs(c128),
    lambda: cp.frexp(f64),
    lambda: cp.around(f32, 1),
    lambda: cp.clip(f16, 1, 3),
    lambda: cp.where(i32 > 99, f32, f64),
    lambda: f64.T.astype("f2", order="C"),
    lambda: f32.sum(axis=0),
    lambda: i8.sum(axis=1),
    lambda: f64.argmax(axis=0),
    lambda: f16.min(axis=1),
    lambda: f64.var(axis=1),
    lambda: c64.mean(axis=0),
    lambda: cp.count_nonzero(u8, axis=0),
    lambda: cp.nanmax(f32, axis=0),
    lambda: cp.cumsum(i32),
    lambda: cp.cumsum(f64, axis=1),
    lambda: f32[order],
    lambda: i64[i32 > 50],
    lambda: cp.nonzero(i8 > 0),
    lambda: cp.concatenate([f32] * 3, axis=1),
    lambda: cp.pad(i32, 3, "reflect"),
    lambda: cp.tril(f64),
    lambda: cp.linspace(0, 1, 777),
    lambda: cp.searchsorted(cp.arange(200), i64),
    lambda: cp.bincount(i32.ravel()),
    lambda: cp.histogram(f32, 11),
    lambda: cp.packbits(u8 > 70),
    lambda: cp.interp(f64, cp.arange(8.0), f64[0, :8].copy()),
    lambda: cp.partition(i32.ravel(), 5),
    lambda: cp.add.at(i32.copy(), order // 2, 1),
    lambda: i32 @ i32.T,
    lambda: cp.fuse(kernel_name="fused")(lambda x, y: (x * y + cp.sin(x)).sum(axis=1))(f64, f64),
    lambda: special.gamma(f64),
    lambda: special.digamma(f64),
    lambda: special.erfcx(f32),
    lambda: special.gammainc(f64, f64[::-1]),
    lambda: special.expit(f32),
    lambda: ndimage.median_filter(u8, 3),
    lambda: ndimage.correlate(f32, f32[:3, :3].copy()),
    lambda: ndimage.grey_erosion(i32, 3),
    lambda: ndimage.zoom(f64, 1.5, order=3),
]

for work in WORK[int(sys.argv[1]) :: 3]:
    work()
cp.cuda.Device().synchronize()
