"""The assembler's limits."""

from collections.abc import Callable
from pathlib import Path

from .case import GIB, Case, padded


def sass(body: str = "", head: str = "") -> str:
    start = f".kernel k\n.param .u64 out\n{head}\nULDC.64 UR4, global_descriptor;\nLDC.64 R2, out;\nMOV R0, 42;\n"
    return f"{start}STG.E desc[UR4][R2.64], R0;\n{body}EXIT;\n"


def frames(size: int) -> str:
    """Neither is too large alone."""
    return sass(head=".frame 4096") + f".subroutine f\n.frame {size - 4096}\nEXIT;\n"


def assemble(size: int) -> str:
    return "asm source.sass -o made.cubin"


def is_made(output: str, folder: Path) -> bool:
    return (folder / "made.cubin").read_bytes().startswith(b"\x7fELF")


def assembled(name: str, most: int, make: Callable[[int], str], refusal: str) -> Case:
    return Case(name, most, make, refusal, ".sass", command=assemble, is_right=is_made)


CASES = [
    Case("SASS text", GIB, lambda n: padded(sass(""), "//", n), "1 GiB", ".sass", heavy=True),
    Case("SASS instructions", 1 << 22, lambda n: sass("NOP;\n" * (n - 5)), "4194304", ".sass", heavy=True),
    Case("SASS exits", 16383, lambda n: sass("@!PT EXIT;\n" * (n - 1)), "more exits", ".sass"),
    assembled("SASS frame", 512 << 10, lambda n: sass(head=f".frame {n}"), "512 KiB"),
    assembled("SASS stack", 512 << 10, lambda n: sass(head=f".stack {n}"), "512 KiB"),
    assembled("SASS frames together", 512 << 10, frames, "512 KiB"),
    assembled("SASS parameters", 32764, lambda n: sass(head=f".param .b8 x[{n - 8}]"), "past the limit"),
]
