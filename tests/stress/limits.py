"""Usage: limits.py PTXLAB [--full] [--gpu] [PATTERN]

Gives the command an input at each limit that the docs state, and one just past it, with its memory and CPU time capped.
The first must give the right result or be declined, and the second must be refused with the limit. Shapes that have no
limit are tried large, to show that their cost is linear. Without --full it leaves out what takes seconds or gigabytes.
"""

import os
import re
import resource
import shlex
import subprocess
import sys
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

from cases import CASES
from cases.case import Case

PTXLAB = Path(sys.argv[1]).resolve()
FULL, GPU = "--full" in sys.argv, "--gpu" in sys.argv
PATTERN = next((word for word in sys.argv[2:] if not word.startswith("--")), "")
CAP_BYTES, CAP_SECONDS = (8 << 30, 90) if FULL else (1 << 30, 10)
DECLINED = 3
FORKING = get_context("fork")


def write_inputs(case: Case, size: int, folder: Path) -> None:
    source = case.make(size)
    (folder / f"source{case.suffix}").write_bytes(source.encode() if isinstance(source, str) else source)
    (folder / "table.csv").write_text(case.table(size))
    (folder / "input").write_text(case.input(size))


def commands(case: Case, size: int) -> Iterable[list[str]]:
    source = "source" + case.suffix
    if case.command:
        return [shlex.split(case.command(size))]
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
        with open(Path(folder, "input")) as typed:
            process = subprocess.Popen([*caps, PTXLAB, *words], cwd=folder, stdin=typed, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0), errors.seek(0)
        return process.returncode, output.read(), errors.read(4000), usage


def attempt(index: int, past: int) -> bool:
    case, passed = CASES[index], True
    size = case.most + past
    with TemporaryDirectory() as folder:
        # In a process of its own, or its peak of memory would count as the command's.
        writer = FORKING.Process(target=write_inputs, args=(case, size, Path(folder)))
        writer.start()
        writer.join()
        for words in commands(case, size):
            status, output, errors, usage = run(words, folder)
            if size > case.most:
                good = status > 0 and case.refusal in errors
            elif status == 0:
                good = case.only_loads or case.is_right(output, Path(folder))
            else:
                good = status == DECLINED and "engine cannot" in errors and not case.refusal
            cost = f"{usage.ru_utime + usage.ru_stime:.2f} s, {usage.ru_maxrss >> 10} MiB"
            said = next(iter(re.findall("error: (.{1,150})", errors)), "") if status else ""
            print(
                "ok  " if good else "FAIL",
                f"{case.name} {size}, {words[0] if case.command else words[-1]}: status {status}, {cost}",
                said,
                flush=True,
            )
            passed &= good
    return passed


def main() -> None:
    suited = [not (case.only_simulated if GPU else case.only_gpu) for case in CASES]
    possible = [i for i, case in enumerate(CASES) if (FULL or not case.heavy) and suited[i]]
    chosen = [i for i in possible if re.search(PATTERN, CASES[i].name)]
    with ProcessPoolExecutor(max(1, min(4, (os.cpu_count() or 1) // 4)), FORKING) as pool:
        trials = [pool.submit(attempt, i, past) for i in chosen for past in ([0, 1] if CASES[i].refusal else [0])]
    results = [trial.result() for trial in trials]
    sys.exit(not (results and all(results)))


main()
