"""Has PyTorch launch its own kernels."""

import torch
from torch.nn import functional

torch.backends.cudnn.enabled = False
host = torch.randn(2, 4, 24, 40, generator=torch.Generator().manual_seed(1))
f32, f64, f16, bf16 = (host.to(kind).cuda() for kind in (torch.float32, torch.float64, torch.float16, torch.bfloat16))
i64 = (host * 5).long().abs().cuda()


def backward(function, x):
    x = x.clone().requires_grad_()
    function(x).square().sum().backward()


WORK = [
    lambda: backward(functional.gelu, bf16),
    lambda: backward(lambda x: x.softmax(-1), f16),
    lambda: backward(lambda x: x.log_softmax(1), f32),
    lambda: backward(lambda x: functional.layer_norm(x, (40,)), f32),
    lambda: backward(lambda x: functional.group_norm(x, 2), bf16),
    lambda: backward(lambda x: functional.batch_norm(x, None, None, training=True), f32),
    lambda: backward(lambda x: functional.max_pool2d(x, 3), f16),
    lambda: backward(lambda x: functional.avg_pool2d(x, 2), f64),
    lambda: functional.interpolate(f32, scale_factor=1.5, mode="bicubic"),
    lambda: functional.grid_sample(f32, f32[..., :2], align_corners=False),
    lambda: functional.unfold(f16, 3),
    lambda: functional.cross_entropy(f32[0, 0], i64[0, 0, :, 0]),
    lambda: functional.dropout(bf16),
    lambda: (f32.sort(), i64.flatten().sort(), f16.topk(5), f64.median(-1), i64.mode(-1)),
    lambda: (f64.cumsum(2), f32.logcumsumexp(-1), bf16.cummax(-1)),
    lambda: (f32.var((0, 2)), f16.amax(1), f64.argmin(-1), bf16.norm(dim=-1), i64.prod(-1)),
    lambda: (i64.unique(), i64.nonzero(), i64.flatten().bincount(), f32.histc(10)),
    lambda: (f32.gather(-1, i64), i64.clone().scatter_add_(-1, i64, i64), f16[..., i64[0, 0, 0]]),
    lambda: (torch.cat([bf16, bf16], 2), f64.flip(1, 3), f32.roll(3, 2), f16.triu()),
    lambda: (torch.cdist(f32[0], f32[1], 3), f64.remainder(f64.flip(0)), i64.div(7, rounding_mode="floor")),
    lambda: (torch.poisson(f32.abs() * 9), torch.randperm(500, device="cuda"), torch.randn_like(f64)),
    lambda: f32.to(torch.float8_e4m3fn).to(torch.float16),
]

for work in WORK:
    work()
torch.cuda.synchronize()
