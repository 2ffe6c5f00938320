"""What is learned about one mnemonic with one list of operand kinds."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from .bits import GUARD, extract, insert, mask_of
from .statement import NUMBERS, Operand, Statement

T = TypeVar("T")
Answers = dict[int, Statement | None]
# Yields words and is sent what they mean, so that many forms can share each run of nvdisasm.
Inquiry = Generator[Sequence[int], Answers, T]


@dataclass
class Field:
    """A number: (the bits, sign-extended if `signed`) << shift ^ base."""

    bits: list[int]
    shift: int = 0
    signed: bool = False
    base: int = 0

    def put(self, word: int, value: int) -> int:
        return insert(word, self.bits, (value ^ self.base) >> self.shift)


@dataclass
class Choice:
    """Bits that select a text. Values that are missing are not valid."""

    bits: list[int]
    texts: dict[int, str]


@dataclass
class Slot:
    """The place of one operand."""

    sample: Operand
    fields: dict[str, Field] = field(default_factory=dict)  # By the name of a number or a flag.
    suffix: Choice | None = None
    float_format: str = ""
    unsigned_alone: bool = False  # An address's offset prints unsigned when its register is RZ.
    access: str = "read"
    widths: dict[str, Choice] = field(default_factory=dict)  # For "number" and "uniform".

    def accepts(self, operand: Operand) -> bool:
        suffixes = self.suffix.texts.values() if self.suffix else [""]
        return operand.suffix in suffixes and operand.flags <= self.fields.keys()


@dataclass
class Form:
    word: int
    statement: Statement
    seen: bool  # In ptxas's output, and not only a neighbour of such a form.
    slots: list[Slot]
    uniform_guard: bool = False
    modifiers: list[Choice] = field(default_factory=list)
    neighbours: list[int] = field(default_factory=list)  # Legal words nearby that this form does not explain.

    @property
    def choices(self) -> list[Choice]:
        return self.modifiers + [slot.suffix for slot in self.slots if slot.suffix]

    @property
    def operand_mask(self) -> int:
        return mask_of(bit for slot in self.slots for part in slot.fields.values() for bit in part.bits)

    @property
    def choice_mask(self) -> int:
        return mask_of(bit for choice in self.choices for bit in choice.bits)

    @property
    def fixed_mask(self) -> int:
        return ~(GUARD | self.operand_mask | self.choice_mask)

    def has_valid_choices(self, word: int) -> bool:
        return all(extract(word, choice.bits) in choice.texts for choice in self.choices)

    def spells(self, modifiers: str, first: int = 0) -> bool:
        if first == len(self.modifiers):
            return not modifiers
        return any(
            (modifiers + ".").startswith(text + ".") and self.spells(modifiers[len(text) :], first + 1)
            for text in self.modifiers[first].texts.values()
        )

    def accepts(self, statement: Statement) -> bool:
        """Whether an assembler would choose this form for a statement of its shape."""
        return self.spells(dotted(statement.modifiers)) and all(
            slot.accepts(operand) for slot, operand in zip(self.slots, statement.operands, strict=True)
        )


def dotted(modifiers: Sequence[str]) -> str:
    return "".join("." + modifier for modifier in modifiers)


def numbers_of(operand: Operand) -> dict[str, int]:
    return {name: getattr(operand, name) for name in NUMBERS}
