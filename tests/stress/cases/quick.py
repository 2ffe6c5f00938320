"""The limits of the quick engine, and of inline SASS."""

from collections.abc import Callable
from pathlib import Path

from .case import Case, each, ptx
from .ptx import jumps


def local_with_callee(size: int) -> str:
    callee = ".func f() { .local .align 16 .b8 y[262144]; st.volatile.local.u8 [y], 0; }"
    return ptx(f".local .align 16 .b8 x[{size - 262144}]; st.volatile.local.u8 [x], 0; call f;", callee)


def printf_places(count: int) -> str:
    declaration = ".extern .func (.param .b32 r) vprintf(.param .b64 format, .param .b64 arguments);"
    return ptx("@!p bra END;\n" + "call (v), vprintf, (a, a);\n" * count + "END:", declaration)


def function_pointers(count: int) -> str:
    functions = each(".func (.reg .u32 r) f{i}() {{ mov.u32 r, {next}; }}\n", count)
    table = ".global .u64 table[] = {" + ", ".join(f"f{i}" for i in range(count)) + "};"
    call = f"ld.global.u64 f, [table + {8 * (count - 1)}]; t: .callprototype (.reg .u32 _) _(); call (v), f, t;"
    return ptx(f".reg .u64 f; {call} sub.u32 v, v, {count - 42};", functions + table)


def inline_registers(count: int) -> str:
    copies = each("MOV r{next}, r{i};\n", count - 2)
    return ptx(f".reg .u32 r<{count}>; sass {{ MOV r0, v;\n{copies}MOV v, r{count - 2}; }}")


def inline_predicates(count: int) -> str:
    tests = each("ISETP.EQ.AND q{i}, PT, v, 42, PT;\n", count) + each("@!q{i} MOV v, RZ;\n", count)
    return ptx(f".reg .pred q<{count}>; sass {{ {tests} }}")


# Each fns is 42 values and 42 instructions, so 160 of these pass 2^26 values, and 320 pass 2 GiB.
STRETCH = "fns.b32 w, w, w, w;\n" * 10_000


def one_long_function(stretches: int) -> str:
    return ptx(f".reg .b32 w; mov.u32 w, %tid.x;\n{STRETCH * stretches}st.volatile.global.u32 [a], w;")


def many_long_functions(stretches: int) -> str:
    functions = each(".func (.reg .b32 r) f{i}(.reg .b32 w) {{\n" + STRETCH + "mov.b32 r, w; }}\n", stretches)
    calls = each("call (w), f{i}, (w);\n", stretches)
    return ptx(f".reg .b32 w; mov.u32 w, %tid.x;\n{calls}st.volatile.global.u32 [a], w;", functions)


def compiled(name: str, most: int, make: Callable[[int], str], refusal: str, least_bytes: int) -> Case:
    """The emulator would need more memory than the cap."""

    def command(size: int) -> str:
        return "compile source.ptx --engine quick -o made.cubin"

    def is_large(output: str, folder: Path) -> bool:
        return (folder / "made.cubin").stat().st_size > least_bytes

    return Case(name, most, make, refusal, heavy=True, command=command, is_right=is_large)


CASES = [
    compiled("quick's values", 159, one_long_function, "67108864 values", 16 * 66_000_000),
    compiled("quick's machine code", 319, many_long_functions, "2 GiB", 2040 << 20),
    Case("quick's places of printf", 16383, printf_places, "16383 places", only_quick=True, heavy=True),
    Case("registers of a sass block", 64, inline_registers, "64", only_quick=True),
    Case("predicates of a sass block", 7, inline_predicates, "predicates", only_quick=True),
    Case(
        "quick's local memory",
        (512 << 10) - 16,
        lambda n: ptx(f".local .b8 x[{n}]; st.local.u8 [x], 0;"),
        "512 KiB",
        only_quick=True,
        only_simulated=True,
    ),
    Case("quick's jump tables", 16 << 10, lambda n: jumps(1, n), "64 KiB", only_quick=True, heavy=True),
    Case(
        "quick's local memory with a callee",
        (512 << 10) - 16,
        local_with_callee,
        "512 KiB",
        only_quick=True,
        only_simulated=True,
    ),
    Case("quick's function pointers", 16383, function_pointers, "64 KiB", only_quick=True, heavy=True),
]
