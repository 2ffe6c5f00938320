"""Asks nvdisasm what words mean."""

import re
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from .bits import WORD_SIZE
from .statement import Statement, parse

# Stall 1, no yield and no scoreboards: legal everywhere, and it lets reuse flags show.
PLAIN_CONTROL = 0x7F1 << 105
NOP = 0x7918
LINE = re.compile(r"/\*([0-9a-f]+)\*/ +(.*?) *;")
ILLEGAL = re.compile(r"at address 0x([0-9a-f]+)")
RELATIVE = re.compile(r"((?:@\S+ )?(?:BRA|BSSY|CALL\.REL|RET\.REL|LEPC|WARPSYNC\.COLLECTIVE)\b.* )(-?0x[0-9a-f]+)")


def pack(words: Iterable[int]) -> bytes:
    return b"".join((word | PLAIN_CONTROL).to_bytes(WORD_SIZE, "little") for word in words)


def without_address(text: str, address: int) -> str:
    """Writes a branch target as @DISTANCE from the next instruction."""
    match = RELATIVE.fullmatch(text)
    return f"{match[1]}@{int(match[2], 16) - address - WORD_SIZE}" if match else text


class Oracle:
    def __init__(self, nvdisasm: str, target: str) -> None:
        self.nvdisasm = nvdisasm
        self.target = target
        self.texts: dict[int, str] = {}

    def run(self, contents: bytes, *options: str) -> subprocess.CompletedProcess[str]:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "input")
            path.write_bytes(contents)
            return subprocess.run([self.nvdisasm, *options, path], capture_output=True, text=True, check=False)

    def disassemble(self, words: Sequence[int]) -> list[str]:
        """An illegal word gives "". One such word hides all output, so it is replaced for another run."""
        illegal: set[int] = set()
        while True:
            code = pack(NOP if index in illegal else word for index, word in enumerate(words))
            result = self.run(code, "--no-dataflow", "--binary", self.target.replace("sm_", "SM"))
            if result.returncode == 0:
                break
            found = {int(address, 16) // WORD_SIZE for address in ILLEGAL.findall(result.stderr)}
            if found <= illegal:
                return self.in_halves(words)
            illegal |= found
        texts = [""] * len(words)
        for address, text in LINE.findall(result.stdout):
            index = int(address, 16) // WORD_SIZE
            if index not in illegal:
                texts[index] = without_address(text, index * WORD_SIZE)
        return texts

    def in_halves(self, words: Sequence[int]) -> list[str]:
        """For when nvdisasm fails without naming the word."""
        half = len(words) // 2
        if not half and words[0] == NOP:
            raise SystemExit(f"{self.nvdisasm} cannot disassemble code for {self.target}")
        return self.disassemble(words[:half]) + self.disassemble(words[half:]) if half else [""]

    def prepare(self, words: Iterable[int]) -> None:
        """A run has a large fixed cost, so callers name all they will ask about first."""
        new = sorted(set(words) - self.texts.keys())
        if new:
            self.texts.update(zip(new, self.disassemble(new), strict=True))

    def statement(self, word: int) -> Statement | None:
        return parse(self.texts[word])
