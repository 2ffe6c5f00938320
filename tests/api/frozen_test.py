"""Holds the public API to frozen.txt, whose lines never change. Usage: frozen_test.py C_COMPILER"""

import ast
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent


def headers(pattern: str) -> list[Path]:
    return sorted((ROOT / "include" / "ptxlab").glob(pattern))


def code_of(pattern: str) -> str:
    return re.sub(r"/\*.*?\*/", "", "".join(path.read_text() for path in headers(pattern)), flags=re.S)


def tidy(declaration: str) -> str:
    return " ".join(declaration.split())


def without_parameter_names(declaration: str) -> str:
    return re.sub(r" ?(?<=[ *&])(?<!= )\w+(?=,|\)$| = )", "", tidy(declaration))


def declarations() -> Iterator[str]:
    host, device = code_of("*.h"), code_of("*.cuh")
    for function in re.findall(r"^PTXL_API ([^;]*);", host, re.M):
        yield f"function {without_parameter_names(function)}"
    for function in re.findall(r"^PTXL_(?:INLINE|OUTLINE) ([^{]*)\{", device, re.M):
        yield f"device {without_parameter_names(function)}"
    for name in re.findall(r"^typedef ([^;{]*);", host + device, re.M):
        yield f"type {tidy(name)}"
    for macro in re.findall(r"^#define (PTXL_(?!API).*)", host, re.M):
        yield f"macro {tidy(macro)}"


def layouts(compiler: str) -> list[str]:
    """Asks the compiler for each enumerator's value, each field's offset, and any padding at a structure's end."""
    code, statements = code_of("*.h"), []
    for body in re.findall(r"enum \w* ?\{(.*?)\}", code, re.S):
        statements += [f'printf("constant {name} %d\\n", {name});' for name in re.findall(r"(\w+) =", body)]
    for name, body in re.findall(r"typedef struct (\w+) \{(.*?)\}", code, re.S):
        for field in map(tidy, body.split(";")[:-1]):
            member = re.findall(r"(\w+)(?:\)\(|\[|$)", field)[0]
            statements.append(f'printf("field {name} %zu {field}\\n", offsetof({name}, {member}));')
        statements.append(
            f"if (sizeof({name}) > offsetof({name}, {member}) + sizeof((({name} *)0)->{member}))"
            f' puts("padding {name}");'
        )
    includes = "".join(f'#include "{path}"\n' for path in headers("*.h"))
    source = f"{includes}#include <stdio.h>\nint main(void) {{ {' '.join(statements)} }}\n"
    with tempfile.TemporaryDirectory() as folder:
        command = [compiler, f"-I{ROOT / 'include'}", "-xc", "-", "-o", f"{folder}/layouts"]
        subprocess.run(command, input=source, text=True, check=True)
        return subprocess.check_output(f"{folder}/layouts", text=True).splitlines()


def python_names() -> Iterator[str]:
    exported = re.findall(r"__all__ = (\[.*?\])", (ROOT / "python/ptxlab/__init__.py").read_text(), re.S)[0]
    return (f"python {name}" for name in ast.literal_eval(exported))


def last_offset(lines: list[str], structure: str) -> int:
    return max((int(line.split()[2]) for line in lines if line.startswith(f"field {structure} ")), default=-1)


def problems(frozen: list[str], present: list[str]) -> Iterator[str]:
    yield from (f"changed or removed: {line}" for line in frozen if line not in present)
    for line in (line for line in present if line not in frozen):
        kind, name, *rest = line.split()
        if kind == "padding":
            yield f"{name} ends in padding, so it could not grow"
        elif kind == "field" and int(rest[0]) < last_offset(frozen, name):
            yield f"in padding that older programs leave unset: {line}"
        else:
            yield f"add to frozen.txt: {line}"


if __name__ == "__main__":
    api = [*declarations(), *layouts(sys.argv[1]), *python_names()]
    sys.exit("\n".join(problems((HERE / "frozen.txt").read_text().splitlines(), api)) or 0)
