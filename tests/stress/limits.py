"""Usage: limits.py PTXLAB [--full] [--gpu] [PATTERN]

Gives the command an input at each limit that the docs state, and one just past it, with its memory and CPU time capped.
The first must give the right result or be declined, and the second must be refused with the limit. Shapes that have no
limit are tried large, to show that their cost is linear. Without --full it leaves out what takes seconds or gigabytes.
"""

import os
import re
import resource
import subprocess
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

PTXLAB = Path(sys.argv[1]).resolve()
FULL, GPU = "--full" in sys.argv, "--gpu" in sys.argv
PATTERN = next((word for word in sys.argv[2:] if not word.startswith("--")), "")
CAP_BYTES, CAP_SECONDS = (8 << 30, 30) if FULL else (1 << 30, 10)
DECLINED = 3
FORKING = get_context("fork")


@dataclass
class Case:
    name: str
    most: int
    make: Callable[[int], str]  # A source whose result is 42.
    refusal: str | None = None  # What it says of most + 1. None where there is no limit.
    suffix: str = ".ptx"
    heavy: bool = False
    only_loads: bool = False  # No GPU could run it.
    only_quick: bool = False
    only_gpu: bool = False  # It would take a simulator minutes.
    table: Callable[[int], str] = lambda n: "x\n42\n"


def each(pattern: str, numbers: int | Iterable[int]) -> str:
    return "".join(pattern.format(i=i, next=i + 1) for i in (range(numbers) if isinstance(numbers, int) else numbers))


def kernel(body: str = "", name: str = "k") -> str:
    """It has three registers, and stores v."""
    start = f".entry {name}(.param .u64 out) {{ .reg .u32 v; .reg .u64 a; .reg .pred p; mov.u32 v, 42;\n"
    return f"{start}ld.param.u64 a, [out]; setp.eq.u64 p, a, 0;\n{body}\nst.global.u32 [a], v; }}\n"


def ptx(body: str = "", before: str = "") -> str:
    return f".version 8.0\n.target sm_90\n.address_size 64\n{before}\n{kernel(body)}"


def sass(body: str) -> str:
    start = ".kernel k\n.param .u64 out\nULDC.64 UR4, global_descriptor;\nLDC.64 R2, out;\nMOV R0, 42;\n"
    return f"{start}STG.E desc[UR4][R2.64], R0;\n{body}EXIT;\n"


def padded(text: str, comment: str, size: int) -> str:
    return text + comment.ljust(size - len(text) - 1) + "\n"


def mnemonics(count: int) -> str:
    """Only NVIDIA's compiler takes these, so their modifiers are not checked. The module has five more."""
    return ptx(before=".func f() {\n" + each("wgmma.m{i};\n", count - 5) + "}")


def module_registers(count: int) -> str:
    whole, rest = divmod(count - 3, 1 << 24)
    functions = each(".func f{i}() {{ .reg .b32 r<16777216>; }}\n", whole)
    return ptx(before=f"{functions}.func g() {{ .reg .b32 r<{rest}>; }}")


def many_variables(count: int) -> str:
    whole, rest = divmod(count - 1, 1 << 12)
    functions = each(".func f{i}() {{ .local .b8 x<4096>; }}\n", whole)
    # Numbered variables must stay in proportion to the text.
    return padded(ptx(before=f"{functions}.func g() {{ .local .b8 x<{rest}>; }}"), "//", 16 * count)


def jumps(instructions: int, targets: int) -> str:
    table = "mov.u32 v, 0; t: .branchtargets " + each("L{i}, ", targets - 1) + "L0;\n"
    return ptx(table + "@p brx.idx v, t;\n" * instructions + each("L{i}: mov.u32 v, 42;\n", max(targets - 1, 1)))


def live_values(count: int) -> str:
    loads = each("ld.volatile.global.u32 r{i}, [a];\n", count)
    return ptx(f".reg .u32 r<{count}>;\n{loads}" + each("add.u32 v, v, r{i};\n", count))


def nested_loops(count: int) -> str:
    return ptx(each("L{i}: add.u32 v, v, 0;\n", count) + each("@p bra L{i};\n", reversed(range(count))))


def nested_conditions(count: int) -> str:
    return ptx(each("@p bra L{i};\n", count) + each("L{i}: add.u32 v, v, 0;\n", reversed(range(count))))


def call_chain(count: int) -> str:
    chain = each(".func f{i}() {{ call f{next}; }}\n", reversed(range(count)))
    return ptx("@p call f0;", f".func f{count}() {{ ret; }}\n{chain}")


def many_kernels(count: int) -> str:
    """Of 1.17 MB each, so that 300 make 350 MB."""
    body = "mad.lo.u32 v, v, 3, 7; sub.u32 v, v, 91;\n" * 28_500
    return ptx(body, "".join(kernel(body, f"k{i}") for i in range(count - 1)))


def stacked_tape(depth: int) -> str:
    """A division keeps its order, so each dividend waits on the stack."""
    return "one const 1\nv0 const 1\n" + each("v{next} div one v{i}\n", depth - 1) + f"x var-x\nr mul v{depth - 1} x\n"


def shared_tape(count: int) -> str:
    values = "x var-x\na0 neg x\n" + each("s{i} abs x\na{next} max a{i} s{i}\n", count)
    return f"{values}b0 abs a{count}\n" + each("b{next} min b{i} s{i}\n", count)


def many_constants(count: int) -> str:
    whole, rest = divmod(count, 1 << 20)
    return ("x" + "+0" * (1 << 20) + "\n") * whole + "x" + "+0" * rest + "\n"


def wide_table(columns: int) -> str:
    return each("c{i},", columns - 1) + "x\n" + "0," * (columns - 1) + "42\n"


GIB = 1 << 30
CASES = [
    Case("PTX text", GIB, lambda n: padded(ptx(), "//", n), "1 GiB", heavy=True),
    Case("scopes", 1000, lambda n: ptx("{" * (n - 1) + "}" * (n - 1)), "1000"),
    Case("expressions", 1000, lambda n: ptx(before=f".global .u32 x = {'(' * n}1{')' * n};"), "1000"),
    Case("registers in a function", 1 << 24, lambda n: ptx(f".reg .b32 r<{n - 3}>;"), "16777216", heavy=True),
    Case("registers in a module", 1 << 28, module_registers, "268435456", heavy=True),
    Case("variables", 1 << 24, many_variables, "16777216", heavy=True),
    Case("bytes of a variable", 1 << 40, lambda n: ptx(before=f".global .b8 x[{n}];"), "1 TiB", only_loads=True),
    Case("dimensions", 16, lambda n: ptx(before=f".global .b8 x{'[1]' * n};"), "16"),
    Case("local bytes", 2 * GIB - 1, lambda n: ptx(f".local .b8 x[{n}];"), "2 GiB", only_loads=True),
    Case("constant bytes", 2 * GIB - 1, lambda n: ptx(before=f".const .b8 x[{n}];"), "2 GiB", only_loads=True),
    Case(
        "shared bytes",
        48 << 10,
        lambda n: ptx(f".shared .b8 x[{n if n <= 48 << 10 else 2 * GIB}]; st.shared.u8 [x], 0;"),
        "2 GiB",
    ),
    Case("mnemonics", 65535, mnemonics, "65535"),
    Case("jump targets", 4096, lambda n: jumps(n, 4096), heavy=True),
    Case(
        "quick's local memory",
        (512 << 10) - 16,
        lambda n: ptx(f".local .b8 x[{n}]; st.local.u8 [x], 0;"),
        "512 KiB",
        only_quick=True,
    ),
    Case("quick's jump tables", 16 << 10, lambda n: jumps(1, n), "64 KiB", only_quick=True, heavy=True),
    Case("labels", 100_000, lambda n: ptx(each("L{i}: @p bra L{next};\n", n) + f"L{n}:"), heavy=True),
    Case("live values", 100_000, live_values, heavy=True),
    Case("nested loops", 100_000, nested_loops, heavy=True),
    Case("nested conditions", 100_000, nested_conditions, heavy=True),
    Case("call chain", 100_000, call_chain, heavy=True),
    Case("global variables", 100_000, lambda n: ptx(before=each(".global .u32 x{i} = {i};\n", n)), heavy=True),
    Case("small kernels", 100_000, lambda n: ptx(before="".join(kernel("", f"k{i}") for i in range(n))), heavy=True),
    Case("long name", 1_000_000, lambda n: ptx(f".reg .u32 {'r' * n};")),
    Case("350 MB of kernels", 300, many_kernels, heavy=True),
    Case("SASS text", GIB, lambda n: padded(sass(""), "//", n), "1 GiB", ".sass", heavy=True),
    Case("SASS instructions", 1 << 22, lambda n: sass("NOP;\n" * (n - 5)), "4194304", ".sass", heavy=True),
    Case("SASS exits", 16383, lambda n: sass("@!PT EXIT;\n" * (n - 1)), "more exits", ".sass"),
    Case("formula text", GIB, lambda n: padded("x\n", "#", n), "1 GiB", ".txt", heavy=True),
    Case(
        "formula tokens",
        1 << 22,
        lambda n: "-" * (1 - n % 2) + "x" + "+0" * ((n - 1) // 2),
        "4194304",
        ".txt",
        heavy=True,
    ),
    Case("formula nesting", 1000, lambda n: "(" * n + "x" + ")" * n, "1000", ".txt"),
    Case("formula constants", 1 << 24, many_constants, "16777216", ".txt", heavy=True, only_gpu=True),
    Case("stack depth", 4096, stacked_tape, "4096", ".vm", heavy=True),
    Case("shared values", 16384, shared_tape, "16384", ".vm", heavy=True),
    Case("columns", 65535, lambda n: "x", "65535", ".txt", heavy=True, table=wide_table),
]


def commands(case: Case) -> Iterable[list[str]]:
    source = "source" + case.suffix
    if case.only_loads:
        return [["check", source]]
    if case.suffix in (".txt", ".vm"):
        engines = ["interp", "quick"] if GPU else ["cpu"]
        return [["eval", source, "--data", "table.csv", "--no-cache", "--engine", engine] for engine in engines]
    engines = ["quick", "interp"] if GPU else ["quick-cpu", "cpu"]
    if case.suffix == ".sass" or case.only_quick:
        engines = ["native" if GPU and case.suffix == ".sass" else engines[0]]
    return [["run", source, "--kernel", "k", "out:u32:1", "--no-cache", "--engine", engine] for engine in engines]


def run(words: list[str], folder: str) -> tuple[int, str, str, resource.struct_rusage]:
    with open(Path(folder, "out"), "w+") as output, open(Path(folder, "errors"), "w+") as errors:
        caps = ["prlimit", f"--data={CAP_BYTES}", f"--cpu={CAP_SECONDS}", "--core=0"]
        process = subprocess.Popen([*caps, PTXLAB, *words], cwd=folder, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0), errors.seek(0)
        return process.returncode, output.read(), errors.read(4000), usage


def attempt(index: int, past: int) -> bool:
    case, passed = CASES[index], True
    size = case.most + past
    with TemporaryDirectory() as folder:
        # In a process of its own, or its peak of memory would count as the command's.
        writer = FORKING.Process(target=lambda: Path(folder, "source" + case.suffix).write_text(case.make(size)))
        writer.start()
        writer.join()
        Path(folder, "table.csv").write_text(case.table(size))
        for words in commands(case):
            status, output, errors, usage = run(words, folder)
            if size > case.most:
                good = status > 0 and case.refusal in errors
            elif status == 0:
                good = case.only_loads or {abs(float(cell)) for cell in output.split()[-1].split(",")} == {42}
            else:
                good = status == DECLINED and "engine cannot" in errors and not case.refusal
            cost = f"{usage.ru_utime + usage.ru_stime:.2f} s, {usage.ru_maxrss >> 10} MiB"
            said = next(iter(re.findall("error: (.{1,150})", errors)), "") if status else ""
            print(
                "ok  " if good else "FAIL",
                f"{case.name} {size}, {words[-1]}: status {status}, {cost}",
                said,
                flush=True,
            )
            passed &= good
    return passed


def main() -> None:
    possible = [i for i, case in enumerate(CASES) if (FULL or not case.heavy) and (GPU or not case.only_gpu)]
    chosen = [i for i in possible if re.search(PATTERN, CASES[i].name)]
    with ProcessPoolExecutor(max(1, min(4, (os.cpu_count() or 1) // 4)), FORKING) as pool:
        trials = [pool.submit(attempt, i, past) for i in chosen for past in ([0, 1] if CASES[i].refusal else [0])]
    results = [trial.result() for trial in trials]
    sys.exit(not (results and all(results)))


main()
