"""Learns which operands are read and written, and how many registers wide, from nvdisasm's register life ranges."""

import re
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, product
from pathlib import Path

from .bits import WORD_SIZE, extract, insert
from .corpus import code_ranges
from .form import Choice, Form, Slot
from .oracle import NOP, Oracle, pack

# These end a block or name code, so they cannot stand in a made-up kernel. They only read, but for WRITES_FIRST.
HOLDS_CODE_ADDRESS = {"BRX", "BRXU", "CALL", "LEPC", "RET"}
CONTROL_FLOW = {"BPT", "BRA", "BREAK", "BSSY", "BSYNC", "EXIT", "WARPSYNC"} | HOLDS_CODE_ADDRESS
WRITES_FIRST = {"BMOV", "BSSY", "LEPC", "R2P", "UR2UP"}

FILES = {"register": "GPR", "memory": "GPR", "constant": "GPR", "predicate": "PRED", "uniform_predicate": "UPRED"}
FILES |= dict.fromkeys(("uniform", "descriptor", "matrix_descriptor"), "UGPR")
# How far apart operands are put, and the first register used.
SPACING = {"GPR": (20, 8), "UGPR": (12, 4), "PRED": (1, 0), "UPRED": (1, 0)}
ACCUMULATORS = range(112, 248)
KERNEL_WORDS = 8192

Marks = dict[str, dict[int, str]]  # By file and register: "v" read, "^" written, "x" both.
Seat = tuple[Slot, str, str, range]  # The slot, its field, the register file, and the registers that it may cover.


def empty_kernel(ptxas: str, target: str) -> bytes:
    """A cubin with room for KERNEL_WORDS after its first instruction."""
    body = "pmevent 1;\n" * KERNEL_WORDS
    with tempfile.TemporaryDirectory() as folder:
        source, cubin = Path(folder, "k.ptx"), Path(folder, "k.cubin")
        source.write_text(f".version 8.0\n.target {target}\n.address_size 64\n.entry k() {{\n{body}ret;\n}}\n")
        subprocess.run([ptxas, "-arch", target, source, "-o", cubin], check=True)
        return cubin.read_bytes()


def read_marks(listing: str) -> Iterator[Marks]:
    rows = [line.rpartition("//") for line in listing.splitlines() if line.endswith("|")]
    titles = [title.strip() for title in rows[0][2].split("|")]
    header = [right.split("|") for left, _, right in rows[1:] if not left.strip() and re.search(r"\d", right)]
    numbers = []
    for part in zip(*header, strict=True):
        columns = ["".join(column).strip() for column in zip(*part, strict=True)]
        numbers.append({at: int(digits) for at, digits in enumerate(columns) if digits.isdigit()})
    for left, _, right in rows:
        if re.match(r" +/\*[0-9a-f]+\*/", left):
            yield {
                title: {known[match.start()]: match[0] for match in re.finditer("[v^x]", part)}
                for title, known, part in zip(titles, numbers, right.split("|"), strict=True)
            }


class Tracer:
    def __init__(self, oracle: Oracle, ptxas: str) -> None:
        self.oracle = oracle
        self.kernel = empty_kernel(ptxas, oracle.target)
        self.marks: dict[int, Marks] = {}

    def trace(self, words: Sequence[int]) -> None:
        start = next(code_ranges(self.kernel))[0] + WORD_SIZE
        code = pack([*words, *[NOP] * (KERNEL_WORDS - len(words))])
        cubin = self.kernel[:start] + code + self.kernel[start + len(code) :]
        result = self.oracle.run(cubin, "--print-code", "--print-life-ranges", "--life-range-mode", "narrow")
        marks = list(read_marks(result.stdout))[1:] if result.returncode == 0 else []
        if len(marks) < len(words):
            raise SystemExit(f"nvdisasm gave no life ranges: {result.stderr}")
        self.marks.update(zip(words, marks, strict=False))

    def prepare(self, words: Iterable[int]) -> None:
        new = sorted(set(words) - self.marks.keys())
        self.oracle.prepare(new)
        new = [word for word in new if self.oracle.statement(word)]
        for first in range(0, len(new), KERNEL_WORDS):
            self.trace(new[first : first + KERNEL_WORDS])


class Subject:
    """A form with its operands in registers that lie apart."""

    def __init__(self, form: Form) -> None:
        self.form = form
        self.word = form.word
        self.seats: list[Seat] = []
        taken: dict[int, range] = {}
        for slot, name in product(form.slots, ("number", "uniform")):
            file = "UGPR" if name == "uniform" else FILES.get(slot.sample.kind)
            if not file or name not in slot.fields or not slot.fields[name].bits:
                continue
            step, first = SPACING[file]
            first += step * sum(seat[2] == file for seat in self.seats)
            registers = range(first, first + step)
            if self.is_accumulator(slot):
                registers = ACCUMULATORS
            registers = taken.setdefault(slot.fields[name].bits[0], registers)
            self.word = slot.fields[name].put(self.word, registers.start)
            self.seats.append((slot, name, file, registers))

    def is_accumulator(self, slot: Slot) -> bool:
        """A warpgroup's result and addend are too wide to lie apart, so they share their registers."""
        slots = self.form.slots
        addends = [after for before, after in pairwise(slots) if before.sample.kind == "matrix_descriptor"]
        return bool(addends) and (slot is slots[0] or slot is addends[0])

    def variants(self, choices: Sequence[Choice]) -> list[int]:
        words = [self.word]
        for choice in choices:
            words = [insert(word, choice.bits, value) for word in words for value in choice.texts]
        return words

    def widths(self, tracer: Tracer, seat: Seat, words: Iterable[int]) -> dict[int, int]:
        _, _, file, registers = seat
        return {
            word: max((n - registers.start + 1 for n in tracer.marks[word].get(file, ()) if n in registers), default=0)
            for word in words
            if word in tracer.marks
        }

    def sizing(self, tracer: Tracer, seat: Seat) -> list[Choice]:
        """The choices on which the seat's width depends."""
        return [c for c in self.form.choices if len(set(self.widths(tracer, seat, self.variants([c])).values())) > 1]

    def assign(self, tracer: Tracer, seat: Seat) -> None:
        slot, name, file, registers = seat
        choices = self.sizing(tracer, seat)
        bits = sorted(bit for choice in choices for bit in choice.bits)
        widths = self.widths(tracer, seat, self.variants(choices))
        if len(registers) > 1 and len(registers) in widths.values():
            raise SystemExit(f"an operand of {self.form.statement.mnemonic} is too wide for SPACING to measure")
        # An operand that nvdisasm does not mark still counts as one register read, which is the safe side.
        texts = {extract(word, bits): str(max(width, 1)) for word, width in widths.items()}
        slot.widths[name] = Choice(bits, dict(sorted(texts.items())) or {0: "1"})
        marks = {tracer.marks[word].get(file, {}).get(registers.start) for word in widths}
        if self.is_accumulator(slot):
            slot.access = "write" if slot is self.form.slots[0] else "read"
        elif name == "number" and "^" in marks:  # The predicate that lets a load happen is marked "x", and only read.
            slot.access = "write"


def learn_roles(forms: Sequence[Form], tracer: Tracer) -> None:
    subjects = [Subject(form) for form in forms if form.statement.mnemonic not in CONTROL_FLOW]
    tracer.prepare(w for s in subjects for choices in [[], *([c] for c in s.form.choices)] for w in s.variants(choices))
    tracer.prepare(w for s in subjects for seat in s.seats for w in s.variants(s.sizing(tracer, seat)))
    for subject in subjects:
        for seat in subject.seats:
            subject.assign(tracer, seat)
    for form in forms:
        if form.statement.mnemonic in WRITES_FIRST:
            form.slots[0].access = "write"
        if form.statement.mnemonic in HOLDS_CODE_ADDRESS:
            for slot in form.slots:
                if slot.sample.kind in ("register", "uniform"):
                    slot.widths["number"] = Choice([], {0: "2"})
