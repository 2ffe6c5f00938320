"""Prints src/builder/coefficients.h: the polynomials and constants behind the builder's maths functions.

Usage: python3 tools/fit_polynomials.py | clang-format > src/builder/coefficients.h    (needs mpmath)
"""

from collections.abc import Callable
from typing import Any

import mpmath as mp

mp.mp.prec = 1500
Real = Any
PRECISIONS = {"f32": 24, "f64": 53}
TINY = mp.mpf(2) ** -100


def odd_tail(function: Callable[[Real], Real]) -> Callable[[Real], Real]:
    """P such that function(x) = x + x³ P(x²)."""
    return lambda z: (function(mp.sqrt(z)) - mp.sqrt(z)) / (z * mp.sqrt(z))


# Each is a function, its interval, and the most that an error in it counts for in the result.
FITS: dict[str, tuple[Callable[[Real], Real], Real, Real, float]] = {
    "exp": (lambda r: (mp.expm1(r) - r) / r**2, -0.3475, 0.3476, 0.4),
    "log": (lambda z: (2 * odd_tail(mp.atanh)(z) - mp.mpf(2) / 3) / z, TINY, 0.02944, 0.3),
    "sin": (odd_tail(mp.sin), TINY, 0.63, 0.7),
    "cos": (lambda z: (mp.cos(mp.sqrt(z)) - 1 + z / 2) / z**2, TINY, 0.63, 0.6),
    "atan": (odd_tail(mp.atan), TINY, 1, 1.3),
    "asin": (odd_tail(mp.asin), TINY, 0.25, 0.5),
}


def rounded(value: Real, bits: int) -> Real:
    with mp.workprec(bits):
        return +value


def listed(values: list[Real]) -> str:
    return "{" + ", ".join(repr(float(value)) for value in values) + "}"


def polynomial(name: str, bits: int) -> str:
    """The shortest one that costs under a quarter of an ulp, highest power first."""
    function, low, high, weight = FITS[name]
    for count in range(2, 30):
        with mp.workprec(400):
            coefficients, error = mp.chebyfit(function, [low, high], count, error=True)
        if error * weight < 2.0 ** -(bits + 2):
            return f".{name} = {{{count}, {listed([rounded(value, bits) for value in coefficients])}}}"
    raise ValueError(f"no polynomial fits {name}")


def split(name: str, value: Real, *widths: int) -> str:
    """Pieces of those many bits, whose sum is nearest to the value."""
    pieces: list[Real] = []
    for bits in widths:
        pieces.append(rounded(value - sum(pieces), bits))
    return f".{name} = {listed(pieces)}"


def main() -> None:
    print("/* Printed by tools/fit_polynomials.py. */")
    print("#ifndef PTXLAB_BUILDER_COEFFICIENTS_H\n#define PTXLAB_BUILDER_COEFFICIENTS_H\n")
    for name, bits in PRECISIONS.items():
        exponent_bits = 9 if bits == 24 else 12
        fields = [polynomial(fit, bits) for fit in FITS] + [
            split("ln2", mp.ln2, bits - exponent_bits, bits),
            split("log2_e", 1 / mp.ln2, bits, bits),
            split("log10_e", 1 / mp.ln10, bits, bits),
            split("two_thirds", mp.mpf(2) / 3, bits, bits),
            split("half_pi", mp.pi / 2, bits, bits, bits),
        ]
        print(f"#define {name.upper()}_COEFFICIENTS {', '.join(fields)}\n")
    digits = int(2 / mp.pi * 2 ** (64 * 19))
    words = ", ".join(f"0x{digits >> 64 * (19 - i) & (2**64 - 1):016x}" for i in range(20))
    print(f"/* 2/pi, 64 bits at a time, from its whole part down. */\n#define TWO_OVER_PI_WORDS {words}\n\n#endif")


if __name__ == "__main__":
    main()
