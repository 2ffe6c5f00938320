"""Has Triton compile kernels. The argument says which half of them: 0 or 1."""

import sys

import torch
import triton
import triton.language as tl


@triton.jit
def gelu(x, out, size, block: tl.constexpr):
    at = tl.program_id(0) * block + tl.arange(0, block)
    value = tl.load(x + at, mask=at < size).to(tl.float32)
    tl.store(out + at, 0.5 * value * (1 + tl.erf(value * 0.70710678)), mask=at < size)


@triton.jit
def softmax(x, out, size, block: tl.constexpr):
    at = tl.program_id(0) * block + tl.arange(0, block)
    value = tl.load(x + at, mask=at < size, other=-1e4).to(tl.float32)
    powers = tl.exp(value - tl.max(value, 0))
    tl.store(out + at, powers / tl.sum(powers, 0), mask=at < size)


@triton.jit
def normalise(x, out, size, block: tl.constexpr):
    at = tl.program_id(0) * block + tl.arange(0, block)
    value = tl.load(x + at, mask=at < size, other=0).to(tl.float32)
    centred = value - tl.sum(value, 0) / block
    tl.store(out + at, centred * tl.rsqrt(tl.sum(centred * centred, 0) / block + 1e-5), mask=at < size)


@triton.jit
def dropout(x, out, size, block: tl.constexpr):
    at = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(out + at, tl.where(tl.rand(17, at) > 0.3, tl.load(x + at, mask=at < size), 0), mask=at < size)


@triton.jit
def sort_and_scan(x, out, size, block: tl.constexpr):
    at = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(out + at, tl.cumsum(tl.sort(tl.load(x + at, mask=at < size, other=0)), 0), mask=at < size)


@triton.jit
def tally(x, out, size, block: tl.constexpr):
    at = tl.program_id(0) * block + tl.arange(0, block)
    bins = (tl.load(x + at, mask=at < size, other=0) * 3).to(tl.int32) & 31
    tl.atomic_add(out + tl.arange(0, 32), tl.histogram(bins, 32).to(out.dtype.element_ty))


@triton.jit
def transpose(x, out, size, block: tl.constexpr):
    at = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :]
    tl.store(out + at, tl.trans(tl.load(x + at)))


@triton.jit
def product(x, out, depth, side: tl.constexpr):
    rows, columns = tl.arange(0, side)[:, None], tl.arange(0, side)[None, :]
    total = tl.zeros((side, side), out.dtype.element_ty)
    for k in range(0, depth, side):
        left, right = tl.load(x + rows * depth + k + columns), tl.load(x + (k + rows) * side + columns)
        total = tl.dot(left, right, total, out_dtype=out.dtype.element_ty)
    tl.store(out + rows * side + columns, total)


SIZE = 4000
source = torch.randn(4096, generator=torch.Generator().manual_seed(1)) * 3
launches = [
    (kernel, 8, kind, kind, SIZE, 512)
    for kernel in (gelu, softmax, normalise, dropout, sort_and_scan, transpose)
    for kind in (torch.float32, torch.float16, torch.bfloat16)
]
launches += [(tally, 8, torch.float32, torch.int32, SIZE, 512)]
launches += [
    (product, 1, kind, total, 128, 32)
    for kind, total in (
        (torch.float16, torch.float32),
        (torch.float16, torch.float16),
        (torch.bfloat16, torch.float32),
        (torch.float32, torch.float32),
        (torch.int8, torch.int32),
    )
]
for kernel, blocks, kind, result, *rest in launches[int(sys.argv[1]) :: 2]:
    kernel[(1 if kernel is transpose else blocks,)](
        source.to(kind).cuda(), torch.zeros(4096, dtype=result).cuda(), *rest
    )
torch.cuda.synchronize()
