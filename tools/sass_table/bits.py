"""Fields of a 128-bit word, each a list of bit positions with the least significant first."""

from collections.abc import Iterable, Sequence

WORD_SIZE = 16
OPCODE = 0xFFF | 1 << 91
GUARD = 0xF << 12
ALWAYS = 7 << 12
CONTROL = (1 << 126) - (1 << 105)
BODY = range(16, 105)
REUSE = range(122, 126)


def mask_of(bits: Iterable[int]) -> int:
    return sum(1 << bit for bit in set(bits))


def extract(word: int, bits: Sequence[int]) -> int:
    return sum((word >> bit & 1) << index for index, bit in enumerate(bits))


def insert(word: int, bits: Sequence[int], value: int) -> int:
    return word & ~mask_of(bits) | sum((value >> index & 1) << bit for index, bit in enumerate(bits))


def spell(bits: Sequence[int]) -> str:
    """Such as "16-23,34-81"."""
    runs: list[list[int]] = []
    for bit in bits:
        if runs and runs[-1][-1] == bit - 1:
            runs[-1].append(bit)
        else:
            runs.append([bit])
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
