"""The limits of tables, arrays and pictures."""

import shlex
import struct
import zlib
from pathlib import Path

from .case import GIB, Case, each, padded

SAXPY = shlex.quote(str(Path(__file__).resolve().parents[3] / "examples/saxpy.ptx"))


def wide_table(columns: int) -> str:
    return each("c{i},", columns - 1) + "x\n" + "0," * (columns - 1) + "42\n"


def npy(shape: tuple[int, ...], values: list[float]) -> bytes:
    header = f"{{'descr': '<f4', 'fortran_order': True, 'shape': {shape}}}\n".encode()
    return b"\x93NUMPY\1\0" + struct.pack(f"<H{len(header)}s{len(values)}f", len(header), header, *values)


def is_whole_picture(output: str, folder: Path) -> bool:
    png, at, parts = (folder / "source.png").read_bytes(), 8, []
    while at < len(png):
        size, kind = struct.unpack_from(">I4s", png, at)
        parts += [png[at + 8 : at + 8 + size]] * (kind == b"IDAT")
        at += size + 12
    # The model is x, so each row is a filter's byte, then white on the left and black on the right.
    row = b"\0" + b"\xff" * 8192 + b"\0" * 8192
    # A row at a time, since this process's peak of memory would count as the next command's.
    stream, packed = zlib.decompressobj(), b"".join(parts)
    return all(stream.decompress(stream.unconsumed_tail if y else packed, len(row)) == row for y in range(16384))


CASES = [
    Case("columns", 65535, lambda n: "x", "65535", ".txt", heavy=True, table=wide_table),
    Case("table text", GIB, lambda n: "x", "1 GiB", ".txt", heavy=True, table=lambda n: padded("x\n42\n", "# ", n)),
    Case(
        "columns of an array",
        65535,
        lambda n: npy((1, n), [0] * (n - 1) + [42]),
        "65535",
        ".npy",
        heavy=True,
        command=lambda n: "eval - --data source.npy",
        input=lambda n: f"x{n - 1}",
    ),
    Case(
        "dimensions of an array",
        64,
        lambda n: npy((1,) * n, [42]),
        "64 dimensions",
        ".npy",
        command=lambda n: f"run {SAXPY} 1 1 in:source.npy list:f32:0 out:f32:1",
    ),
    Case(
        "picture",
        16384,
        lambda n: "x",
        "16384",
        ".txt",
        heavy=True,
        command=lambda n: f"eval source.txt --image {n}",
        is_right=is_whole_picture,
    ),
]
