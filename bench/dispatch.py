"""Times ways to build an interpreter's inner loop, on a model of one. Needs ptxas and an sm_90 GPU.

    python3 bench/dispatch.py

The model runs random f32 operations on slots in shared memory. Each row is one design, and each column a number of
slots, which limits how many warps fit. Figures are 10^12 operations a second.
"""

import ctypes
import itertools
import random
import struct
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

OPERATIONS = ["add.rn", "sub.rn", "mul.rn", "min", "max"]
SLOT_COUNTS = [24, 52, 110]
PAGE_WORDS = 32
CONSTANT_WORDS = 1984  # What fits in a kernel's parameters.
RUN_WORDS = 32 * CONSTANT_WORDS
SHARED_BYTES = 227 * 1024
MAX_DYNAMIC_SHARED = 8
MULTIPROCESSOR_COUNT = 16


class Design(NamedTuple):
    lanes: int
    fetch: str  # global, shared (streamed a page at a time) or constant
    dispatch: str  # central, preloading (central, with operands loaded before the jump) or threaded
    fused: int  # Operations in each instruction.

    def handlers(self) -> int:
        return int(len(OPERATIONS) ** self.fused)


def fetch(design: Design) -> str:
    if design.fetch == "global":
        return "ld.global.nc.v4.b32 {n0, n1, n2, n3}, [far]; add.u64 far, far, 16;"
    space = "shared" if design.fetch == "shared" else "param"
    return f"ld.{space}.v4.b32 {{n0, n1, n2, n3}}, [pc]; add.u32 pc, pc, 16;"


def access(design: Design, name: str, byte: int, template: str) -> str:
    address = f"dp2a.{'lo' if byte < 2 else 'hi'}.u32.u32 at, stride{byte % 2}, fields, base;"
    lanes = (template.format(value=f"{name}{lane}", at=f"[at+{128 * lane}]") for lane in range(design.lanes))
    return address + "".join(lanes)


def loads(design: Design) -> str:
    names = "abc"[: design.fused + 1]
    return "".join(access(design, name, byte, "ld.shared.f32 {value}, {at};") for byte, name in enumerate(names))


def dispatcher(design: Design) -> str:
    early = loads(design) if design.dispatch == "preloading" else ""
    return f"mov.b32 handler, n0; mov.b32 fields, n1; {early} {fetch(design)} brx.idx.uni handler, TABLE;"


def leave(design: Design) -> str:
    return dispatcher(design) if design.dispatch == "threaded" else "bra.uni DISPATCH;"


def handler(design: Design, number: int) -> str:
    text = f"H{number}: " + ("" if design.dispatch == "preloading" else loads(design))
    for step in range(design.fused):
        operation = OPERATIONS[number // len(OPERATIONS) ** step % len(OPERATIONS)]
        text += "".join(f"{operation}.f32 a{lane}, a{lane}, {'bc'[step]}{lane};" for lane in range(design.lanes))
    return text + access(design, "a", 3, "st.shared.f32 {at}, {value};") + leave(design)


def kernel(design: Design) -> str:
    ahead = "ld.global.nc.v4.b32 {g0, g1, g2, g3}, [far];"
    start = {
        "global": "mov.b64 far, code;" + fetch(design),
        "shared": f"mad.wide.u32 far, lane, 16, code; {ahead} bra.uni PAGE;",
        "constant": "mov.u32 pc, inline_code;" + fetch(design),
    }[design.fetch]
    turn_page = {
        "global": "xor.b32 sink, sink, g0; mad.wide.u32 next, lane, 16, far; ld.global.nc.b32 g0, [next+496];",
        "shared": "bar.warp.sync -1; mad.lo.u32 at, lane, 16, page; st.shared.v4.b32 [at], {g0, g1, g2, g3};"
        f"add.u64 far, far, 512; {ahead} bar.warp.sync -1; mov.b32 pc, page; {fetch(design)}",
        "constant": "",
    }[design.fetch]
    numbers = range(design.handlers())
    handlers = "\n".join(handler(design, number) for number in numbers)
    # The strides pass through a volatile load of zero so that ptxas keeps them in registers.
    return f""".version 8.4\n.target sm_90\n.address_size 64\n.extern .shared .align 16 .b8 memory[];
    .entry model(.param .u64 code_address, .param .u32 warp_bytes, .param .u32 passes,
                 .param .align 16 .b8 inline_code[{CONSTANT_WORDS * 16 + 16}]) {{
    .reg .b32 lane, warp, page, base, at, pc, handler, fields, left, sink, n<4>, g<4>, stride<2>;
    .reg .b64 code, far, next; .reg .f32 a<4>, b<4>, c<4>; .reg .pred p;
    TABLE: .branchtargets {"".join(f"H{number}, " for number in numbers)} PAGE, END;
    ld.param.u64 code, [code_address]; ld.param.u32 at, [warp_bytes]; ld.param.u32 left, [passes];
    mov.u32 lane, %laneid; mov.u32 warp, %tid.x; shr.u32 warp, warp, 5;
    mov.u32 page, memory; mad.lo.u32 page, warp, at, page; mad.lo.u32 base, lane, 4, page; add.u32 base, base, 512;
    ld.volatile.global.u32 sink, [code+8]; mov.b32 g0, sink;
    add.u32 stride0, sink, {128 * design.lanes}; add.u32 stride1, sink, {128 * design.lanes << 16};
    START: {start}
    DISPATCH: {dispatcher(design)}
    {handlers}
    PAGE: {turn_page} {leave(design)}
    END: sub.u32 left, left, 1; setp.ne.u32 p, left, 0; @p bra.uni START;
    setp.eq.u32 p, sink, -1; @p st.global.u32 [code], sink; }}"""


def assemble(design: Design) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        source, cubin = Path(folder, "model.ptx"), Path(folder, "model.cubin")
        source.write_text(kernel(design))
        subprocess.run(["ptxas", "-arch=sm_90", source, "-o", cubin], check=True)
        return cubin.read_bytes()


def program(design: Design, slots: int, words: int) -> tuple[bytes, int]:
    """The code, with a page to read ahead into, and how many operations it holds."""
    generator = random.Random(1)
    numbers = [generator.randrange(design.handlers()) for _ in range(words)]
    if design.fetch != "constant":
        numbers[PAGE_WORDS - 1 :: PAGE_WORDS] = [design.handlers()] * (words // PAGE_WORDS)
    numbers[-1] = design.handlers() + 1
    code = b"".join(struct.pack("<I4B8x", number, *generator.choices(range(slots), k=4)) for number in numbers)
    return code + bytes(1024), design.fused * sum(number < design.handlers() for number in numbers)


class Gpu:
    def __init__(self) -> None:
        self.driver = ctypes.CDLL("libcuda.so.1")
        context, count, self.code = ctypes.c_void_p(), ctypes.c_int(), ctypes.c_uint64()
        self.call("cuInit", 0)
        self.call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
        self.call("cuCtxSetCurrent", context)
        self.call("cuDeviceGetAttribute", ctypes.byref(count), MULTIPROCESSOR_COUNT, 0)
        self.call("cuMemAlloc_v2", ctypes.byref(self.code), ctypes.c_size_t(16 * RUN_WORDS + 1024))
        self.multiprocessors = count.value

    def call(self, name: str, *arguments: object) -> None:
        if result := getattr(self.driver, name)(*arguments):
            raise SystemExit(f"{name} failed with CUDA error {result}")

    def load(self, cubin: bytes) -> ctypes.c_void_p:
        module, function = ctypes.c_void_p(), ctypes.c_void_p()
        self.call("cuModuleLoadData", ctypes.byref(module), cubin)
        self.call("cuModuleGetFunction", ctypes.byref(function), module, b"model")
        self.call("cuFuncSetAttribute", function, MAX_DYNAMIC_SHARED, SHARED_BYTES)
        return function

    def rate(self, function: ctypes.c_void_p, design: Design, slots: int) -> float:
        words = CONSTANT_WORDS if design.fetch == "constant" else RUN_WORDS
        code, operations = program(design, slots, words)
        self.call("cuMemcpyHtoD_v2", self.code, code, ctypes.c_size_t(len(code)))
        warp_bytes, passes = 512 + 128 * slots * design.lanes, RUN_WORDS // words
        warps = min(32, SHARED_BYTES // warp_bytes)
        values = [self.code, ctypes.c_uint32(warp_bytes), ctypes.c_uint32(passes), ctypes.create_string_buffer(code)]
        arguments = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        shape = (self.multiprocessors, 1, 1, 32 * warps, 1, 1, warps * warp_bytes)
        seconds = []
        for _ in range(3):
            start = time.perf_counter()
            self.call("cuLaunchKernel", function, *shape, None, arguments, None)
            self.call("cuCtxSynchronize")
            seconds.append(time.perf_counter() - start)
        return operations * passes * self.multiprocessors * warps * 32 * design.lanes / min(seconds)


def main() -> None:
    choices = ([1, 2, 4], ["shared", "global", "constant"], ["central", "preloading", "threaded"], [1, 2])
    designs = [Design(*choice) for choice in itertools.product(*choices)]
    with ThreadPoolExecutor() as pool:
        cubins = list(pool.map(assemble, designs))
    gpu = Gpu()
    print("lanes fetch    dispatch   fused", *(f"{slots:5}" for slots in SLOT_COUNTS))
    for design, cubin in zip(designs, cubins, strict=True):
        function = gpu.load(cubin)
        rates = (f"{gpu.rate(function, design, slots) / 1e12:5.2f}" for slots in SLOT_COUNTS)
        print(f"{design.lanes:5} {design.fetch:8} {design.dispatch:10} {design.fused:5}", *rates)


if __name__ == "__main__":
    main()
