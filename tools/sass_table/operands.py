"""Finds the bits of each operand's numbers and signs by flipping them one at a time."""

import math
import struct
from collections import defaultdict
from collections.abc import Iterable

from .bits import BODY, GUARD, REUSE, extract, insert
from .form import Answers, Field, Form, Inquiry, Slot, numbers_of
from .statement import ZERO, Statement

IMMEDIATE = range(32, 64)
# An ordinary number in every format, and a different one in each.
FLOAT_PATTERN = 0x3E504130
FLOAT_PLACES = [
    ("f32", IMMEDIATE, "<f"),
    ("f64", IMMEDIATE, "<d"),
    *((name, half, code) for name, code in (("f16", "<e"), ("bf16", "<f")) for half in (range(32, 48), range(48, 64))),
]

# For an operand's index and the name of a number or flag: what flipping each bit XORs into it.
Effects = dict[tuple[int, str], dict[int, int]]


def effects_of(word: int, base: Statement, answers: Answers, bits: Iterable[int]) -> Effects:
    effects: Effects = defaultdict(dict)
    for bit in bits:
        other = answers[word ^ 1 << bit]
        if not other or other.shape != base.shape or other.modifiers != base.modifiers:
            continue
        for index, (before, after) in enumerate(zip(base.operands, other.operands, strict=True)):
            if before == after:
                continue
            changes = {name: value ^ getattr(after, name) for name, value in numbers_of(before).items()}
            changes = {name: change for name, change in changes.items() if change}
            changes |= dict.fromkeys(before.flags ^ after.flags, 1)
            if len(changes) == 1 and (before.suffix == after.suffix or before.kind == "memory"):
                ((name, change),) = changes.items()
                if abs(change).bit_count() == 1 and (name == "reuse") == (bit in REUSE):
                    effects[index, name][bit] = change
    return effects


def field_from(word: int, value: int, changes: dict[int, int]) -> Field:
    """Takes the lowest run of bits whose weights double."""
    by_weight = {abs(change).bit_length() - 1: bit for bit, change in sorted(changes.items(), reverse=True)}
    field = Field([], min(by_weight, default=0))
    while (bit := by_weight.get(field.shift + len(field.bits))) is not None and not field.signed:
        field.bits.append(bit)
        field.signed = changes[bit] < 0
    raw = extract(word, field.bits)
    if field.signed and raw >> len(field.bits) - 1:
        raw -= 1 << len(field.bits)
    field.base = value ^ raw << field.shift
    return field


def with_plain_operands(word: int, base: Statement, effects: Effects, names: set[str]) -> int:
    """RZ, PT and zero print in special ways, so the numbers are moved more than a bit away from those."""
    for (index, name), changes in effects.items():
        if name not in names:
            continue
        operand = base.operands[index]
        lowest = min(abs(change) for change in changes.values())
        wanted = 3 * lowest if name == "value" else 8 if operand.kind in ("register", "memory") else 0
        for bit, change in changes.items():
            if (getattr(operand, name) ^ wanted) & abs(change):
                word ^= 1 << bit
    return word


def place_float(word: int, slot: Slot) -> bool:
    for name, bits, code in FLOAT_PLACES:
        size = struct.calcsize(code)
        (value,) = struct.unpack(code, (extract(word, bits) << 8 * size - len(bits)).to_bytes(size, "little"))
        if "N" not in slot.sample.real and math.isclose(value, float(slot.sample.real)):
            slot.float_format = name
            slot.fields["value"] = Field(list(bits))
            return True
    return False


def slots_from(word: int, base: Statement, effects: Effects) -> list[Slot]:
    slots = [Slot(operand) for operand in base.operands]
    for index, slot in enumerate(slots):
        values = numbers_of(slot.sample) | dict.fromkeys(slot.sample.flags, 1)
        for name in sorted({name for at, name in effects if at == index} | {name for name in values if values[name]}):
            slot.fields[name] = field_from(word, values.get(name, 0), effects.get((index, name), {}))
    return slots


def is_regular(slot: Slot) -> bool:
    """A register whose field has a gap, or a reuse flag outside the control code, has been misread."""
    numbers = [slot.fields[name] for name in ("number", "uniform") if name in slot.fields]
    return "reuse" not in slot.sample.flags and not any(field.shift for field in numbers)


def learn_lone_offsets(form: Form) -> Inquiry[None]:
    """After RZ, some instructions print an offset unsigned."""
    words = {
        index: slot.fields["number"].put(slot.fields["value"].put(form.word, -1), -1)
        for index, slot in enumerate(form.slots)
        if slot.sample.kind in ("memory", "constant") and slot.fields.get("value", Field([])).signed
    }
    answers = yield list(words.values())
    for index, word in words.items():
        if (statement := answers[word]) and statement.shape == form.statement.shape:
            form.slots[index].unsigned_alone = statement.operands[index].value > 0


def takes_true_predicates(form: Form) -> Inquiry[bool]:
    """If not, the form is how nvdisasm prints bits that are really reserved."""
    fields = [slot.fields.get("number") for slot in form.slots if slot.sample.kind == "predicate"]
    answers = yield [field.put(form.word, ZERO["P"]) for field in fields if field]
    return all(answers.values())


def learn_operands(word: int, seed: Statement, seen: bool) -> Inquiry[Form | None]:
    bits, original = list(BODY), word
    if any(operand.kind == "float" for operand in seed.operands):
        word = insert(word, IMMEDIATE, FLOAT_PATTERN)
        bits = [bit for bit in bits if bit not in IMMEDIATE]
    answers = yield [word, *(word ^ 1 << bit for bit in bits)]
    base = answers[word]
    if not base or base.shape != seed.shape:
        return None

    effects = effects_of(word, base, answers, bits)
    options = [
        with_plain_operands(word, base, effects, names) for names in ({"number", "uniform", "value"}, {"number"})
    ]
    answers = yield options
    for option in options:
        if (statement := answers[option]) and statement[1:3] == base[1:3] and statement.shape == base.shape:
            word, base = option, statement
            break

    bits += REUSE
    answers = yield [word & ~GUARD, *(word ^ 1 << bit for bit in bits)]
    guarded = answers[word & ~GUARD]
    slots = slots_from(word, base, effects_of(word, base, answers, bits))
    if not guarded or not all(map(is_regular, slots)):
        return None
    if not all(place_float(word, slot) for slot in slots if slot.sample.kind == "float"):
        return None
    form = Form(word, base, seen, slots, uniform_guard=guarded.guard == "@UP0")
    unused = [bit for bit in BODY if bit not in bits and not form.operand_mask >> bit & 1]
    form.word = insert(word, unused, extract(original, unused))
    yield from learn_lone_offsets(form)
    return form if seen or (yield from takes_true_predicates(form)) else None
