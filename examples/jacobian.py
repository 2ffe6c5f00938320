"""Makes a kernel of a large SymPy Jacobian in two ways, and times both: with the builder, and by way of CUDA C++.

The function is the gravitational acceleration of N bodies, and each thread takes one arrangement of them. Without a GPU
both ways stop at a cubin, and the results are checked on the cpu engine.
"""

import argparse
import contextlib
import itertools
import time
from collections.abc import Iterator
from typing import Any

import numpy as np
import ptxlab
import sympy
from sympy.printing.c import C99CodePrinter

SYSTEMS = 64


def derive(bodies: int) -> tuple[list[Any], list[Any]]:
    """Gives the coordinates, and the Jacobian's entries by row. One pair's block is differentiated, then renamed."""
    positions = [sympy.symbols(f"x{body} y{body} z{body}") for body in range(bodies)]
    gap = sympy.Matrix(positions[1]) - sympy.Matrix(positions[0])
    template = (gap / (gap.dot(gap) + sympy.Rational(1, 100)) ** sympy.Rational(3, 2)).jacobian(positions[1])
    terms: dict[tuple[int, int], list[Any]] = {}
    for i, j in itertools.combinations(range(bodies), 2):
        block = template.xreplace(dict(zip(positions[0] + positions[1], positions[i] + positions[j], strict=True)))
        for (a, b), row, column in itertools.product(((i, j), (j, i)), range(3), range(3)):
            term = (1 + b / bodies) * block[row, column]
            terms.setdefault((3 * a + row, 3 * b + column), []).append(term)
            terms.setdefault((3 * a + row, 3 * a + column), []).append(-term)
    return list(itertools.chain(*positions)), [sympy.Add(*terms[place]) for place in sorted(terms)]


def by_builder(symbols: list[Any], entries: list[Any]) -> ptxlab.Builder:
    builder = ptxlab.Builder("jacobian")
    system = builder.index()
    inputs, outputs = builder.pointer("f64") + system, builder.pointer("f64") + system
    values = {symbol: inputs[index * SYSTEMS] for index, symbol in enumerate(symbols)}
    for index, value in enumerate(builder.sympy(entries, values)):
        outputs[index * SYSTEMS] = value
    return builder


class CudaPrinter(C99CodePrinter):  # type: ignore[misc]
    """Writes powers as the builder does. Calls to pow would give the compiler more to do."""

    def _print_Pow(self, power: Any) -> str:
        base = f"{'sqrt' if power.exp.q == 2 else ''}({self._print(power.base)})"
        return f"({'1 / ' if power.exp < 0 else ''}({' * '.join([base] * abs(power.exp.p))}))"


def as_cuda(symbols: list[Any], entries: list[Any]) -> str:
    code = CudaPrinter({"order": "none"}).doprint
    shared, results = sympy.cse(entries, sympy.numbered_symbols("t"), order="none")
    lines = [f"const double {symbol} = in[{index * SYSTEMS}];" for index, symbol in enumerate(symbols)]
    lines += [f"const double {name} = {code(value)};" for name, value in shared]
    lines += [f"out[{index * SYSTEMS}] = {code(value)};" for index, value in enumerate(results)]
    heading = 'extern "C" __global__ void jacobian(const double *__restrict__ in, double *__restrict__ out) {'
    return "\n".join([heading, "in += threadIdx.x; out += threadIdx.x;", *lines, "}"])


@contextlib.contextmanager
def timed(what: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    print(f"  {time.perf_counter() - start:8.3f} s  {what}", flush=True)


def first_result(kernel: ptxlab.Kernel, engine: str, inputs: Any, entries: int) -> Any:
    outputs, has_gpu = np.zeros((entries, SYSTEMS)), kernel.module.device.is_gpu
    if not has_gpu:
        with timed(f"compiling with {engine}"):
            kernel.module.compile(engine)
    with timed(f"compiling with {engine}, loading and running") if has_gpu else contextlib.nullcontext():
        kernel(inputs, outputs, block=SYSTEMS, engine=engine if has_gpu else "cpu")
    return outputs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bodies", type=int, default=25)
    parser.add_argument("--builder-only", action="store_true", help="do not wait for NVIDIA's compilers")
    options = parser.parse_args()
    device = ptxlab.Device(cache=False)
    with timed("deriving it in SymPy"):
        symbols, entries = derive(options.bodies)
    inputs = np.random.default_rng(1).normal(size=(len(symbols), SYSTEMS))

    print("With the builder:")
    with timed("building"):
        builder = by_builder(symbols, entries)
        kernel = builder.load(device)
    built = first_result(kernel, "quick", inputs, len(entries))
    print(f"  {builder.instruction_count:,} operations for {len(entries):,} entries")
    point = dict(zip(symbols, inputs[:, 0], strict=True))
    np.testing.assert_allclose(built[:9, 0], [float(entry.xreplace(point)) for entry in entries[:9]], rtol=1e-9)
    if options.builder_only:
        return

    print("By way of CUDA C++:")
    with timed("generating the source"):
        source = as_cuda(symbols, entries)
    with timed("compiling it to PTX"):
        kernel = ptxlab.load(source, language="cuda", device=device, fmad=True).kernel()
    np.testing.assert_allclose(built, first_result(kernel, "native", inputs, len(entries)), rtol=1e-9, atol=1e-11)
    print("The results agree.")


if __name__ == "__main__":
    main()
