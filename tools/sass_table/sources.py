"""Gathers cubins that ptxas has written for one architecture."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from os import cpu_count
from pathlib import Path

LIBRARIES = ("curand", "cusparse", "cublas", "cublasLt")
SEEDS = Path(__file__).with_name("seeds.ptx")


@dataclass
class Tools:
    ptxas: str
    nvdisasm: str
    cuobjdump: str

    @classmethod
    def of_build(cls, build: Path) -> "Tools":
        """Those that CMake found."""
        lines = (build / "CMakeCache.txt").read_text().splitlines()
        paths = dict(line.split(":FILEPATH=") for line in lines if ":FILEPATH=" in line)
        found = [paths.get(f"PTXLAB_{name}", "") for name in ("PTXAS", "NVDISASM", "CUOBJDUMP")]
        if not all(Path(path).is_file() for path in found):
            raise SystemExit(f"{build} lacks ptxas, nvdisasm or cuobjdump; run `make test` first")
        return cls(*found)


def run(*command: str | Path, folder: Path | None = None) -> None:
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if result.returncode:
        raise SystemExit(f"{command[0]} failed: {result.stderr}")


def extract_libraries(tools: Tools, target: str, folder: Path) -> None:
    toolkit = Path(tools.ptxas).parent.parent
    for name in LIBRARIES:
        library = next(toolkit.glob(f"lib*/lib{name}.so.*"), None)
        if not library:
            raise SystemExit(f"lib{name} is not installed under {toolkit}")
        run(tools.cuobjdump, "--extract-elf", target.removesuffix("a"), library, folder=folder)


def compile_ptx(tools: Tools, target: str, build: Path, folder: Path) -> None:
    run(build / "encoding_write_sweep", folder)
    jobs = [(path, "-O3") for path in sorted(folder.glob("*.ptx"))]
    jobs += [(path, "-g" if ".debug." in path.name else "-O3") for path in sorted(build.glob("kernels/*.ptx"))]
    jobs += [(SEEDS, option) for option in ("-O3", "-O0", "--compile-only")]

    def compile_one(index: int) -> None:
        run(tools.ptxas, "-arch", target, *jobs[index], "-o", folder / f"{index}.cubin")

    with ThreadPoolExecutor(cpu_count()) as pool:
        list(pool.map(compile_one, range(len(jobs))))


def gather(tools: Tools, target: str, build: Path, folder: Path) -> list[Path]:
    print("extracting the libraries' code", file=sys.stderr)
    extract_libraries(tools, target, folder)
    print("compiling the instruction sweep and the test kernels", file=sys.stderr)
    compile_ptx(tools, target, build, folder)
    return sorted(folder.glob("*.cubin"))
