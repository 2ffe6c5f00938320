"""The front end's limits, and shapes that have none."""

from .case import GIB, Case, each, kernel, padded, ptx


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


def shared_for_sm_90a(size: int) -> str:
    last = f"[x + {size - 1}]"
    body = f".shared .b8 x[{size}]; st.volatile.shared.u8 {last}, v; ld.volatile.shared.u8 v, {last};"
    return ptx(body).replace("sm_90", "sm_90a")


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
    Case("labels", 100_000, lambda n: ptx(each("L{i}: @p bra L{next};\n", n) + f"L{n}:"), heavy=True),
    Case("live values", 100_000, live_values, heavy=True),
    Case("nested loops", 100_000, nested_loops, heavy=True),
    Case("nested conditions", 100_000, nested_conditions, heavy=True),
    Case("call chain", 100_000, call_chain, heavy=True),
    Case("global variables", 100_000, lambda n: ptx(before=each(".global .u32 x{i} = {i};\n", n)), heavy=True),
    Case("small kernels", 100_000, lambda n: ptx(before="".join(kernel("", f"k{i}") for i in range(n))), heavy=True),
    Case("long name", 1_000_000, lambda n: ptx(f".reg .u32 {'r' * n};")),
    Case("350 MB of kernels", 300, many_kernels, heavy=True),
    Case("static shared bytes of sm_90a", 227 << 10, shared_for_sm_90a, "shared memory"),
]
