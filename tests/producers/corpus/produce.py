"""The producers. A step of one leaves its launches in the folder that it is given."""

import importlib.util
import os
import re
import shutil
import struct
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path

import numpy as np

from .launch import Launch

SOURCES = Path(__file__).parent.parent / "sources"
NVCC_MODES = ("-O3", "-G", "--use_fast_math")
# Columns: parts, modes. Fast maths changes nothing in the algorithms.
CUDA_PROGRAMS = {
    "maths": (1, NVCC_MODES),
    "curand": (1, NVCC_MODES),
    "cooperative": (1, NVCC_MODES[:2]),
    "cub": (3, NVCC_MODES[:2]),
    "thrust": (4, NVCC_MODES[:2]),
}
# Columns: the package that it needs, parts.
PYTHON_PROGRAMS = {"triton": ("triton", 2), "cupy": ("cupy", 3), "libraries": ("cupy", 1)}
CLANG_LEVELS = ("-O0", "-O2")
ONE_AT_A_TIME = threading.Lock()


def record(tools, folder, *command):
    scratch = str(tools.scratch)
    settings = {
        "CUDA_CACHE_DISABLE": "1",
        "CUPY_COMPILE_WITH_PTX": "1",
        "CUPY_ACCELERATORS": "",
        "CUPY_CACHE_DIR": scratch,
        "TRITON_CACHE_DIR": scratch,
        "PYTORCH_NO_CUDA_MEMORY_CACHING": "1",
    }
    exec_ = [tools.ptxlab, "exec", "--dump", folder, "--", "env", f"LD_PRELOAD={tools.recorder}"]
    with ONE_AT_A_TIME:
        subprocess.run([*exec_, *command], check=True, env=os.environ | settings, stderr=subprocess.PIPE, text=True)


def from_nvcc(name, part, mode, tools, folder):
    program = tools.scratch / f"{name}{part}{mode}"
    options = ["-arch=compute_90", "-std=c++17", "--extended-lambda", mode, f"-DPART={part}"]
    subprocess.run([tools.nvcc, *options, SOURCES / f"{name}.cu", "-o", program], check=True)
    record(tools, folder, program)


def from_python(name, part, tools, folder):
    record(tools, folder, sys.executable, "-B", SOURCES / f"{name}_program.py", str(part))


def from_warp(_, folder):
    command = [sys.executable, "-B", "-m", "sources.warp_program", folder]
    subprocess.run(command, check=True, cwd=SOURCES.parent, stdout=subprocess.DEVNULL)


def from_clang(level, _, folder):
    target = ["--cuda-device-only", "--cuda-gpu-arch=sm_75", "-Xclang", "-target-feature", "-Xclang", "+ptx70"]
    command = ["clang", *target, "-nocudainc", "-nocudalib", "-std=c++17", "-w", level, "-S", "-o-"]
    ptx = subprocess.check_output([*command, SOURCES / "clang.cu"])
    addresses = (1 << 44, 2 << 44)
    buffers = list(zip(addresses, (bytes(4096), np.random.default_rng(1).bytes(4096)), strict=True))
    parameters = [struct.pack("<Q", address) for address in addresses]
    for name in re.findall(r"\.entry (\w+)", ptx.decode()):
        Launch(name, ptx, (2, 1, 1), (64, 1, 1), 0, parameters, buffers).write(folder / f"{name}.launch")


def plan(tools):
    """Gives each step's producer and part, whether it can run here, and the step."""
    for name, (parts, modes) in CUDA_PROGRAMS.items():
        for mode in modes:
            for part in range(parts):
                ready = tools.has_gpu and shutil.which(tools.nvcc)
                yield f"{name} {mode}", part, ready, partial(from_nvcc, name, part, mode)
    for name, (package, parts) in PYTHON_PROGRAMS.items():
        for part in range(parts):
            yield name, part, tools.has_gpu and importlib.util.find_spec(package), partial(from_python, name, part)
    yield "warp", 0, importlib.util.find_spec("warp"), from_warp
    for level in CLANG_LEVELS:
        yield f"clang {level}", 0, shutil.which("clang"), partial(from_clang, level)
