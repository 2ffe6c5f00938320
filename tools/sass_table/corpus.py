"""The instruction words that ptxas has really written."""

import struct
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from .bits import CONTROL, WORD_SIZE

SECTION_HEADER = struct.Struct("<IIQQQQIIQQ")
EXECUTABLE = 4


def code_ranges(cubin: bytes) -> Iterator[tuple[int, int]]:
    """The offset and size of each code section."""
    (table,) = struct.unpack_from("<Q", cubin, 0x28)
    (count,) = struct.unpack_from("<H", cubin, 0x3C)
    for index in range(count):
        _, _, flags, _, offset, size, *_ = SECTION_HEADER.unpack_from(cubin, table + index * SECTION_HEADER.size)
        if flags & EXECUTABLE:
            yield offset, size


def count_words(cubins: Iterable[Path]) -> Counter[int]:
    """How often each word occurs, with its control code cleared."""
    raw: Counter[bytes] = Counter()
    for path in cubins:
        cubin = path.read_bytes()
        for offset, size in code_ranges(cubin):
            raw.update(cubin[at : at + 14] for at in range(offset, offset + size, WORD_SIZE))
    words: Counter[int] = Counter()
    for word, count in raw.items():
        words[int.from_bytes(word, "little") & ~CONTROL] += count
    return words
