"""The limits of formulas and tapes."""

from .case import GIB, Case, each, padded


def stacked_tape(depth: int) -> str:
    """A division keeps its order, so each dividend waits on the stack."""
    return "one const 1\nv0 const 1\n" + each("v{next} div one v{i}\n", depth - 1) + f"x var-x\nr mul v{depth - 1} x\n"


def shared_tape(count: int) -> str:
    values = "x var-x\na0 neg x\n" + each("s{i} abs x\na{next} max a{i} s{i}\n", count)
    return f"{values}b0 abs a{count}\n" + each("b{next} min b{i} s{i}\n", count)


def many_constants(count: int) -> str:
    whole, rest = divmod(count, 1 << 20)
    return ("x" + "+0" * (1 << 20) + "\n") * whole + "x" + "+0" * rest + "\n"


CASES = [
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
    Case("characters of a number", 1023, lambda n: "42.".ljust(n, "0"), "1023", ".txt"),
]
