"""One limit, and the parts that its inputs are made of."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

GIB = 1 << 30


def gives_42(output: str, folder: Path) -> bool:
    return {abs(float(cell)) for cell in output.split()[-1].split(",")} == {42}


@dataclass
class Case:
    name: str
    most: int
    make: Callable[[int], str | bytes]  # The file `source`, with the suffix.
    refusal: str | None = None  # What it says of most + 1. None where there is no limit.
    suffix: str = ".ptx"
    heavy: bool = False
    only_loads: bool = False  # No GPU could run it.
    only_quick: bool = False
    only_gpu: bool = False  # It needs a GPU, or would take a simulator minutes.
    only_simulated: bool = False  # A GPU would need that memory for every thread that it can hold.
    table: Callable[[int], str] = lambda n: "x\n42\n"
    command: Callable[[int], str] | None = None  # In place of a launch on each engine.
    input: Callable[[int], str] = lambda n: ""
    is_right: Callable[[str, Path], bool] = gives_42


def each(pattern: str, numbers: int | Iterable[int]) -> str:
    return "".join(pattern.format(i=i, next=i + 1) for i in (range(numbers) if isinstance(numbers, int) else numbers))


def kernel(body: str = "", name: str = "k") -> str:
    """It has three registers, and stores v."""
    start = f".entry {name}(.param .u64 out) {{ .reg .u32 v; .reg .u64 a; .reg .pred p; mov.u32 v, 42;\n"
    return f"{start}ld.param.u64 a, [out]; setp.eq.u64 p, a, 0;\n{body}\nst.global.u32 [a], v; }}\n"


def ptx(body: str = "", before: str = "") -> str:
    return f".version 8.0\n.target sm_90\n.address_size 64\n{before}\n{kernel(body)}"


def padded(text: str, comment: str, size: int) -> str:
    return text + comment.ljust(size - len(text) - 1) + "\n"
