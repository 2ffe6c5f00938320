"""Has cuRAND, cuBLAS, cuSPARSE and cuSOLVER launch their own kernels, through CuPy."""

import cupy as cp
import cupyx.scipy.sparse as sparse
import numpy as np
from cupy import cublas
from cupy.cuda import curand

cp.cuda.set_allocator(None)  # Each array is then an allocation of its own.
# Small whole numbers, so that sums of floats are exact in any order.
host = np.random.default_rng(1).integers(-4, 5, (48, 48))
f32, f64, c64 = (cp.asarray(host.astype(kind)) for kind in ("f4", "f8", "c8"))
s32, s64 = (sparse.csr_matrix(dense * (abs(dense) > 3)) for dense in (f32, f64))


def draw(generator):
    state = cp.random.RandomState(1, getattr(curand, f"CURAND_RNG_PSEUDO_{generator}"))
    state.random_sample(1000, cp.float32)
    state.standard_normal(1000, cp.float64)
    state.lognormal(size=1000, dtype=cp.float32)


WORK = [
    *(lambda name=name: draw(name) for name in ("XORWOW", "MRG32K3A", "MTGP32", "PHILOX4_32_10")),
    lambda: (f32 @ f32, f64 @ f64, c64 @ c64),
    lambda: (cublas.dot(f32[0], f32[1]), cublas.nrm2(f64[0]), cublas.iamax(c64[0]), cublas.asum(f32[0])),
    lambda: cublas.gemv("T", 1.0, f64, f64[0], 0.0, f64[1].copy()),
    lambda: cublas.geam("N", "T", 1.0, f32, 2.0, f32),
    lambda: (s32 @ f32[0], s64 @ f64, s32.tocoo() @ f32),
    lambda: (s32 + s32.T.tocsr()).toarray(),
    lambda: s64 @ s64,
    lambda: cp.linalg.cholesky(f64 @ f64.T),
    lambda: cp.linalg.solve(f32, f32[0]),
    lambda: cp.linalg.inv(c64),
    lambda: cp.linalg.qr(f64),
    lambda: cp.linalg.eigh(f32 + f32.T),
    lambda: cp.linalg.svd(f64),
]

for work in WORK:
    work()
cp.cuda.Device().synchronize()
