"""Usage: seeds.py PTXLAB NVCC FOLDER. Writes FOLDER/NAME/, the first inputs of each fuzzer, and FOLDER/NAME.dict."""

import json
import re
import struct
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[2]
PTXLAB, NVCC, FOLDER = sys.argv[1], sys.argv[2], Path(sys.argv[3])

# The files whose strings make up each dictionary.
VOCABULARIES = {
    "ptx": ["src/ptx/*.c", "src/ir/*"],
    "sass": ["src/sass/assemble*.c", "src/sass/parse.c", "src/cubin/attributes.c"],
    "cubin": ["src/cubin/*"],
    "fatbin": ["src/cubin/*"],
    "formula": ["src/formula/*.c"],
    "table": ["src/data/table.c", "src/data/layout.c", "src/data/numeral.c"],
    "npy": ["src/data/npy.c", "src/data/element.c"],
    "studio": ["src/studio/*.c", "src/cli/*.c", "src/debug/expression.c", "src/data/element.c"],
}


def files(*patterns: str) -> list[Path]:
    return [path for pattern in patterns for path in sorted(ROOT.glob(pattern))]


def made_by(*command: str | Path, suffix: str) -> bytes:
    with TemporaryDirectory() as folder:
        output = Path(folder, "output" + suffix)
        subprocess.run([*command, "-o", output], check=True)
        return output.read_bytes()


def disassembled(cubin: bytes, *options: str) -> bytes:
    return subprocess.run([PTXLAB, "disasm", "-", *options], input=cubin, capture_output=True, check=True).stdout


def cubins() -> Iterator[bytes]:
    for path in files("examples/*.sass"):
        yield made_by(PTXLAB, "asm", path, suffix=".cubin")
    for path in files("examples/block_sum.ptx", "examples/collatz.ptx", "examples/echo.ptx"):
        yield made_by(PTXLAB, "compile", path, "--engine", "quick", suffix=".cubin")
    for path in files("examples/transpose.ptx", "tests/assembler/features.cu"):
        yield made_by(NVCC, "-cubin", "-arch=sm_90", "-lineinfo", path, suffix=".cubin")


def fatbins() -> Iterator[bytes]:
    for mode in "none", "speed", "size":
        options = ["-arch=sm_90", "-Xfatbin=-compress-all", f"--compress-mode={mode}"]
        yield made_by(NVCC, "-fatbin", *options, ROOT / "examples/saxpy.ptx", suffix=".fatbin")
    with TemporaryDirectory() as folder:
        fatbin = Path(folder, "fatbin")
        fatbin.write_bytes(made_by(NVCC, "-fatbin", *options, ROOT / "examples/saxpy.ptx", suffix=".fatbin"))
        rename = "--rename-section=.data=.nv_fatbin"
        subprocess.run(["objcopy", "-I", "binary", "-O", "elf64-little", rename, fatbin], check=True)
        yield fatbin.read_bytes()


def formulas() -> Iterator[bytes]:
    yield (ROOT / "examples/laws.txt").read_bytes()
    yield "x if 0 < y <= 1 and not z else -`mass (kg)` ** 2 // 1e-3 % pi × 2 # A comment\n".encode()
    yield b"Piecewise((np.log(x, 2), x > 0), (clip(y, 0, 1), True))\nmax(x, y, z) | ~Heaviside(x) & where(x, y, z)\n"
    yield b"# A disc\n_0 var-x\n_1 var-y\n_2 square _0\n_3 mul _1 _1\n_4 add _2 _3\n_5 const 0.25\n_6 sub _4 _5\n"


def tables() -> Iterator[bytes]:
    yield (ROOT / "examples/planets.csv").read_bytes()
    yield b'sep=;\r\nA title\r\n\r\n"a ""b""";c;d\r\n1.234,5;"x\ny";-inf\r\n# A note\r\n2,5;;1e3\r\nTotal;1;2\r\n'
    yield "a\tb\n1 000\t2024-01-02\n−3\t5%\n".encode("utf-16")
    yield b'  1  2.5 nan\n  3 "1,000.5" 4\n'
    yield b"| a | b |\n|---|---|\n| 1 | 2 |\n"


def arrays() -> Iterator[bytes]:
    for version, kind, fortran, shape in (1, "<f4", False, (3, 2)), (2, ">i2", True, (2, 3, 2)), (3, "|b1", False, ()):
        header = repr({"descr": kind, "fortran_order": fortran, "shape": shape}).encode().ljust(90)
        length = struct.pack("<H" if version == 1 else "<I", len(header))
        yield b"\x93NUMPY" + bytes([version, 0]) + length + header + bytes(range(96))


def request(line: str, body: str = "") -> bytes:
    return f"{line.replace('TOKEN', '0' * 32)}\nHost: localhost:80\nOrigin: http://localhost:80\n\n{body}".encode()


def job(source: str = "", **fields: object) -> bytes:
    text = (ROOT / "examples" / source).read_text() if source else ""
    fields |= {"name": source, "language": "sass" if source.endswith(".sass") else "ptx"}
    return request("POST /TOKEN/api/work?worker=run&seconds=5", json.dumps(fields) + "\n" + text)


def requests() -> Iterator[bytes]:
    for path in "?token=TOKEN", "TOKEN/api/session", "TOKEN/api/folder?path=.", "TOKEN/api/file?path=a.ptx":
        yield request(f"GET /{path}")
    yield request("PUT /TOKEN/api/file?path=./b.ptx&stamp=none", "text")
    yield request("POST /TOKEN/api/stop?worker=debug&gently=1")
    yield job(kind="machine")
    yield job(kind="explain", mnemonic="ld.global.v2.f32")
    for source in "collatz.ptx", "add.sass":
        yield job(source, kind="check", kernel="", threads=64, architecture="sm_90", maxRegisters=32)
    yield job("collatz.ptx", kind="ptxas")
    saxpy = ["--engine", "cpu", "--block", "4", "4", "2.5", "iota:f32:4", "list:f32:1,1,1,1", "out:f32:4"]
    yield job("saxpy.ptx", kind="run", words=saxpy)
    commands = ["break 20 if tid.x == 3 && (%r1 << 2) % 5 != 1", "continue", "step 2", "watch %r1", "next block"]
    commands += ["print /x -%r1 * 3 / 2", "set %r1 = 7", "x /8f32 global 0x100", "back", "reverse-continue", "warp 1"]
    commands += ["thread 1,0,0", "block 1", "lanes", "list 3,9", "info registers", "finish", "bt", "delete 1", "run"]
    view = {"pinned": ["global.u32[%rd1 + 4]", "laneid ? 1.5 : 2"], "memory": "shared 0", "memoryType": "u8"}
    for engine in "cpu", "quick-cpu":
        words = ["--engine", engine, "--grid", "2", "--block", "40", "out:u32:80"]
        for first in range(0, len(commands), 7):
            yield job("collatz.ptx", kind="debug", words=words, commands=commands[first : first + 7], around=9, **view)


def dictionary(patterns: list[str]) -> str:
    strings = (text for path in files(*patterns) for text in re.findall(r'"([^"\n]*)"', path.read_text()))
    words = {word for text in strings if not text.endswith(".h") for word in re.findall(r"[-.%]*[\w:.-]{2,30}", text)}
    return "".join(f'"{word}"\n' for word in sorted(words) if word.isascii())


def main() -> None:
    machine_code = list(cubins())
    seeds = {
        "ptx": [path.read_bytes() for path in files("examples/**/*.ptx", "tests/**/*.ptx")],
        "sass": [path.read_bytes() for path in files("examples/**/*.sass")]
        + [disassembled(cubin, *options) for cubin in machine_code for options in ([], ["--no-control"])],
        "cubin": machine_code,
        "fatbin": fatbins(),
        "formula": formulas(),
        "table": tables(),
        "npy": arrays(),
        "studio": requests(),
    }
    for name, inputs in seeds.items():
        (FOLDER / name).mkdir(parents=True, exist_ok=True)
        (FOLDER / f"{name}.dict").write_text(dictionary(VOCABULARIES[name]))
        findings = [path.read_bytes() for path in files(f"tests/fuzz/inputs/{name}/*")]
        for number, contents in enumerate([*inputs, *findings]):
            (FOLDER / name / f"seed{number}").write_bytes(contents)


main()
