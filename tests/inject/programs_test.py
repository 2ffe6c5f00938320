"""Whole programs on a real GPU: the CUDA runtime, and those of CuPy, Triton and PyTorch that are installed."""

import importlib.util
import re
import sys
import unittest
from pathlib import Path

from injection import EXAMPLES, NVCC, InjectionCase

SOURCE = EXAMPLES / "vector_add.cu"
SUMS, DIFFERENCES, PRODUCTS = "11 22 33 44\n", "9 18 27 36\n", "10 40 90 160\n"
INLINE = """{
#ifdef PTXLAB_INLINE_SASS
asm volatile("sass { FFMA %0, %1, %2, %2; }" : "=f"(c[i]) : "f"(a[i]), "f"(b[i]));
#else
c[i] = a[i] + b[i];
#endif
}"""

LAUNCHES = """#include <cstdio>
__device__ int total = 1;
__constant__ int step;
__global__ void add(int n) { atomicAdd(&total, n * step); if (!n && !threadIdx.x) printf("%d", total); }
int main() {
    int value = 3, n = 100;
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t instance;
    void *arguments[] = {&n};
    cudaMemcpyToSymbol(step, &value, sizeof value);
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    add<<<1, 1, 0, stream>>>(10);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&instance, graph);
    cudaGraphLaunch(instance, stream);
    add<<<2, 1024>>>(1);
    cudaLaunchCooperativeKernel((void *)add, 1, 1, arguments);
    cudaDeviceSynchronize();
    add<<<1, 1>>>(0);
    cudaMemcpyFromSymbol(&value, total, sizeof value);
    cudaDeviceSynchronize();
    printf(" %d %d\\n", value, cudaGetLastError());
    cudaDeviceReset();
    add<<<1, 1>>>(0);
    return cudaDeviceSynchronize();
}"""

CUPY = """import cupy
add = cupy.RawKernel('extern "C" __global__ void add(float *x) { x[threadIdx.x] += 3; }', "add")
x = cupy.array([10, 20], "f")
add((1,), (2,), (x,))
print(x.get().tolist())
"""

TRITON = """import torch, triton, triton.language as tl
@triton.jit
def add(pointer):
    place = pointer + tl.arange(0, 2)
    tl.store(place, tl.load(place) + 3)
x = torch.tensor([10.0, 20.0], device="cuda")
add[(1,)](x)
print(x.tolist())
"""

PYTORCH = """import torch
torch.manual_seed(1)
model = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.GELU(), torch.nn.LayerNorm(64)).cuda()
x = torch.randn(32, 64, device="cuda")
model(x).softmax(1).log().sum().backward()
print(model[0].weight.grad.flatten()[:8].tolist(), x.sort()[0][0, :4].tolist())
if hasattr(torch.cuda, "_compile_kernel"):
    source = 'extern "C" __global__ void third(float *x) { x[threadIdx.x] /= 3; }'
    torch.cuda._compile_kernel(source, "third")((1, 1, 1), (4, 1, 1), [x])
    print(x[0, :4].tolist())
"""


def needs(*packages):
    return unittest.skipUnless(all(map(importlib.util.find_spec, packages)), f"needs {packages}")


class Runtime(InjectionCase):
    def test_ptx_ahead_of_time(self):
        self.environment["CUDA_DISABLE_PTX_JIT"] = "1"
        self.build("--replace", f"vectorAdd={EXAMPLES}/subtract.ptx", "--", SOURCE, "-o", "app")
        self.assertEqual(self.call("./app").stdout, DIFFERENCES)

    def test_sass_ahead_of_time(self):
        for flags in ((), ("-rdc=true",), ("-G",)):
            self.build("--replace", f"vectorAdd={EXAMPLES}/multiply.sass", "--", SOURCE, "-o", "app", *flags)
            self.assertEqual(self.call("./app").stdout, PRODUCTS, flags)

    def test_inline_sass_ahead_of_time(self):
        self.write("app.cu", SOURCE.read_text().replace("c[i] = a[i] + b[i];", INLINE))
        for flags in ((), ("--quick",)):
            self.build(*flags, "--", "app.cu", "-o", "app")
            self.assertEqual(self.call("./app").stdout, "11 42 93 164\n")

    def override(self, *flags):
        self.call(NVCC, SOURCE, "-o", "app", *flags)
        self.assertEqual(self.ptxlab("exec", "--dump", "k", "--", "./app").stdout, SUMS)
        self.assertEqual(self.ptxlab("exec", "--override", "k", "--", "./app").stdout, SUMS)
        (path,) = (self.folder / "k").iterdir()
        self.edit(path, *(("add.f32", "sub.f32") if path.suffix == ".ptx" else ("FADD", "FMUL")))
        for loading in ("LAZY", "EAGER"):
            self.environment["CUDA_MODULE_LOADING"] = loading
            result = self.ptxlab("exec", "--override", "k", "--", "./app")
            self.assertEqual(result.stdout, DIFFERENCES if path.suffix == ".ptx" else PRODUCTS)

    def test_override_with_the_static_runtime(self):
        self.override()

    def test_override_with_the_shared_runtime(self):
        self.override("-arch=sm_90", "-cudart=shared", f"-Xlinker=-rpath={Path(NVCC).parents[1]}/lib64")

    def test_override_of_linked_device_code(self):
        self.override("-arch=sm_90", "-rdc=true")

    def test_quick_and_interp_serve_every_kind_of_launch(self):
        self.write("app.cu", LAUNCHES)
        self.call(NVCC, "app.cu", "-o", "app", "--default-stream=per-thread")
        for option, way in (("--quick", "compiled with quick"), ("--engine=interp", "run on interp")):
            result = self.ptxlab("exec", option, "--no-cache", "--", "./app")
            self.assertEqual(result.stdout, "6475 6475 0\n1", result)
            self.assertIn(way, result.stderr)


class Frameworks(InjectionCase):
    def setUp(self):
        super().setUp()
        self.environment |= {name: str(self.cache / name) for name in ("CUPY_CACHE_DIR", "TRITON_CACHE_DIR")}
        self.environment["ASAN_OPTIONS"] += ":detect_leaks=0"

    def python(self, *options):
        return self.ptxlab("exec", *options, "--", sys.executable, "script.py")

    def check_override(self, script):
        self.write("script.py", script)
        self.assertEqual(self.python("--dump", "k").stdout, "[13.0, 23.0]\n")
        (path,) = (self.folder / "k").glob("add.*")
        path.write_text(re.sub(r"add(\.f32)|FADD", lambda match: "mul.f32" if match[1] else "FMUL", path.read_text()))
        self.assertEqual(self.python("--override", "k").stdout, "[30.0, 60.0]\n")

    @needs("cupy")
    def test_cupy(self):
        self.check_override(CUPY)

    @needs("torch", "triton")
    def test_triton(self):
        self.check_override(TRITON)

    @needs("torch", "triton")
    def test_triton_with_the_stand_in(self):
        self.write("script.py", TRITON)
        self.environment["TRITON_PTXAS_PATH"] = str(self.program.with_name("ptxlab-ptxas"))
        self.assertEqual(self.call(sys.executable, "script.py").stdout, "[13.0, 23.0]\n")
        (cubin,) = self.cache.rglob("add.cubin")
        self.assertIn(b"\0ptxlab\0", cubin.read_bytes())

    @needs("torch")
    def test_pytorch(self):
        self.write("script.py", PYTORCH)
        result = self.python("--quick")
        self.assertEqual(result.stdout, self.call(sys.executable, "script.py").stdout)
        self.assertRegex(result.stderr, "only machine code|compiled with quick")
