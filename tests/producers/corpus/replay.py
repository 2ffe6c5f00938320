"""Replays the launch that each line of input names, on each engine, and answers with a line of JSON."""

import functools
import json
import re
import sys
from pathlib import Path

import numpy as np
import ptxlab

from .launch import Launch

ON_GPU = ("native", "interp", "quick")
ON_CPU = ("cpu", "quick-cpu")
POISON = 0xFB  # What the emulator's memory starts as.
SPECIAL_UNITS = re.compile(
    rb"\b(mma|wmma|wgmma|tcgen05|(ld|st|mov)matrix|tex|tld4|txq|su(ld|st|red|q)|cp(\.reduce)?\.async\.bulk)\."
)
APPROXIMATE = re.compile(rb"\.approx\b|\bdiv\.full\b")
# A bfloat16 is read as the float that it begins.
TOLERANCES = (("f8", 1e-9), ("f4", 1e-4), ("f2", 2e-3), ("bf16", 1e-2))


def relocate(data, moves):
    """Changes every aligned word that points into a buffer, or just past one, to point into that buffer's twin."""
    words = np.frombuffer(data, "u8", len(data) // 8)
    moved = words.copy()
    for old, size, new in sorted(moves):
        inside = (words >= old) & (words <= old + size)
        moved[inside] = words[inside] - np.uint64(old) + np.uint64(new)
    return moved.tobytes() + data[len(words) * 8 :]


def run(launch, device, engine):
    buffers = [device.upload(np.frombuffer(data, "u1")) for _, data in launch.buffers]
    moves = [(old, len(data), new.address) for (old, data), new in zip(launch.buffers, buffers, strict=True)]
    kernel = ptxlab.load(launch.ptx, device=device).kernel(launch.name)
    parameters = [relocate(parameter, moves) for parameter in launch.parameters]
    kernel(
        *parameters,
        grid=launch.grid,
        block=launch.block,
        shared=launch.shared,
        engine=engine,
        timeout=20 if engine in ON_CPU else 8,
    )
    device.synchronize()
    return [buffer.numpy().tobytes() for buffer in buffers]


def as_floats(data, kind):
    if kind == "bf16":
        return (as_floats(data, "u2").astype("u4") << 16).view("f4")
    return np.frombuffer(data, kind, len(data) // np.dtype(kind).itemsize)


def is_close_as(kind, tolerance, ours, theirs):
    """A small element may come from cancellation, so it is allowed the error of a typical one."""
    ours, theirs = (as_floats(side, kind).astype("f8") for side in (ours, theirs))
    sizes = np.abs(theirs[np.isfinite(theirs) & (theirs != 0)])
    return len(sizes) and np.allclose(ours, theirs, tolerance, tolerance * np.median(sizes), equal_nan=True)


def is_close(ours, theirs):
    """A buffer's type is not known, so any type of float in which all its elements are close will do."""
    with np.errstate(all="ignore"):
        return ours == theirs or any(is_close_as(*row, ours, theirs) for row in TOLERANCES)


def judge(launch, engine, ours, expected):
    """The ISA leaves the last bits of approximate instructions open, and the CPU's differ from the GPU's."""
    if ours == expected:
        return "same"
    if engine in ON_CPU and APPROXIMATE.search(launch.ptx) and all(map(is_close, ours, expected)):
        return "close"
    places = [np.flatnonzero(as_floats(a, "u1") != as_floats(b, "u1")) for a, b in zip(ours, expected, strict=True)]
    if engine == "quick-cpu" and all(
        (as_floats(a, "u1")[at] == POISON).all() for a, at in zip(ours, places, strict=True)
    ):
        return "the same but for uninitialised memory that it copies"
    index, wrong = next(pair for pair in enumerate(places) if len(pair[1]))
    start = wrong[0] // 8 * 8
    got, wanted = (side[index][start : start + 8][::-1].hex() for side in (ours, expected))
    return f"wrong: {len(wrong)} bytes of buffer {index}; at {start}, {got} for {wanted}"


def varies(launch, devices, expected):
    engine, device = next(iter(devices.items()))
    return any(run(launch, device, engine) != expected for _ in range(3))


def replay(launch, devices):
    """The first engine that takes the launch gives the result that the others must match."""
    verdicts, expected, is_last = {}, None, False
    for engine, device in devices.items():
        try:
            result = run(launch, device, engine)
        except ptxlab.DeclinedError as error:
            verdicts[engine] = f"declined: {error.message}"
            continue
        except ptxlab.Error as error:
            verdicts[engine] = f"failed: {error.message} (line {error.line})"
            is_last = engine in ON_GPU and not isinstance(error, ValueError)
            break
        expected = expected or result
        verdicts[engine] = judge(launch, engine, result, expected)
        if verdicts[engine].startswith("wrong") and varies(launch, devices, expected):
            verdicts[engine] = "the reference differs from run to run"
    has_effect = expected not in (None, [data for _, data in launch.buffers])
    is_plain = not SPECIAL_UNITS.search(launch.ptx)
    return {"verdicts": verdicts, "has_effect": has_effect, "is_plain": is_plain, "is_last": is_last}


def main(engines):
    open_device = functools.cache(ptxlab.Device)
    devices = {engine: open_device("cpu" if engine in ON_CPU else "gpu") for engine in engines.split(",")}
    for path in sys.stdin:
        print(json.dumps(replay(Launch.read(Path(path.rstrip("\n"))), devices)), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
