"""The debugger's limits."""

from collections.abc import Callable
from pathlib import Path

from .case import Case, each, ptx


def debug(size: int) -> str:
    return "debug source.ptx --engine cpu out:u32:1"


def expression(name: str, most: int, text: Callable[[int], str], refusal: str) -> Case:
    return Case(name, most, lambda n: ptx(), refusal, command=debug, input=lambda n: f"start\nprint {text(n)}\n")


def uninitialised_reads(count: int) -> str:
    return ptx(f".reg .u32 r<{count}>, sum;\n" + each("add.u32 sum, r{i}, 1;\n", count))


def warns_200_times(output: str, folder: Path) -> bool:
    return (output + (folder / "errors").read_text()).count("warning:") == 200


def many_registers(count: int) -> str:
    """More than a probe saves. The farthest from it is the cpu engine's."""
    return ptx(f".reg .u32 r<{count}>;\n" + each("add.u32 r{i}, v, {i};\n", count) + "HERE: add.u32 v, v, 0;")


CASES = [
    Case(
        "debugger's registers on the GPU",
        1100,
        many_registers,
        only_gpu=True,
        command=lambda n: "debug source.ptx --engine interp out:u32:1",
        input=lambda n: f"break HERE\nrun\nprint r0 + r{n - 1} - {n - 1 + 42}\n",
    ),
    expression("debugger's nesting", 63, lambda n: "(" * n + "42" + ")" * n, "63"),
    expression("debugger's terms", 127, lambda n: "42" + "+0" * (n - 1), "too long"),
    Case(
        "debugger's warnings",
        201,
        uninitialised_reads,
        command=debug,
        input=lambda n: "run\n",
        is_right=warns_200_times,
    ),
]
