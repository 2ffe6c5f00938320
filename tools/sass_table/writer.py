"""Writes forms as the text that src/sass/table.c reads."""

from collections import Counter
from collections.abc import Sequence

from .bits import spell
from .form import Choice, Field, Form, Slot
from .statement import NUMBERED

SHORT_NAMES = {kind: prefix for prefix, kind in NUMBERED.items()}
WIDTH_KEYS = {"number": "width", "uniform": "uniform_width"}


def spell_field(field: Field) -> str:
    parts = [spell(field.bits), "s" * field.signed, f"<<{field.shift}" * bool(field.shift)]
    return "".join(parts) + f"^{field.base}" * bool(field.base)


class Writer:
    """Gives each distinct choice and operand a name, and a line before the first form that uses it."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.names: dict[str, str] = {}
        self.stems: Counter[str] = Counter()

    def define(self, keyword: str, stem: str, body: str) -> str:
        if body not in self.names:
            self.stems[stem] += 1
            self.names[body] = stem if self.stems[stem] == 1 else f"{stem}/{self.stems[stem]}"
            self.lines.append(f"{keyword} {self.names[body]} {body}")
        return self.names[body]

    def choice(self, choice: Choice, stem: str = "") -> str:
        """A choice of one text needs no line: it is written as that text in quotes."""
        if not choice.bits:
            return f"'{choice.texts[0]}'"
        stem = stem or next((text.strip(".").split(".")[0] for text in choice.texts.values() if text), "none")
        values = " ".join(f"{value}={text}" for value, text in choice.texts.items())
        return self.define("choice", f"{stem}@{choice.bits[0]}", f"{spell(choice.bits)} {values}")

    def operand(self, slot: Slot) -> str:
        sample = slot.sample
        parts = [sample.kind, slot.access, sample.uniform_use, slot.float_format, "spaced" * sample.spaced]
        parts += ["unsigned_alone" * slot.unsigned_alone]
        parts += [f"{name}={spell_field(field)}" for name, field in slot.fields.items()]
        if slot.suffix:
            parts.append(f"suffix={self.choice(slot.suffix)}")
        for name, width in slot.widths.items():
            if set(width.texts.values()) != {"1"}:
                parts.append(f"{WIDTH_KEYS[name]}={self.choice(width, 'width')}")
        places = [slot.fields[name].bits for name in ("number", "value", "uniform") if name in slot.fields]
        place = next((f"@{bits[0]}" for bits in places if bits), "")
        stem = SHORT_NAMES.get(sample.kind, slot.float_format or sample.kind) + place
        return self.define("operand", stem, " ".join(filter(None, parts)))

    def form(self, form: Form) -> None:
        parts = ["form", form.statement.mnemonic, f"{form.word & form.fixed_mask:027x}"]
        parts += ["seen" if form.seen else "inferred", "@UP" if form.uniform_guard else "@P"]
        parts += [*map(self.choice, form.modifiers), ":", *map(self.operand, form.slots)]
        self.lines.append(" ".join(parts))


def write_table(forms: Sequence[Form]) -> str:
    writer = Writer()
    writer.lines += ["# Written by tools/sass_table. docs/sass-encodings.md explains the format.", "format 1"]
    mnemonic = ""
    for form in sorted(forms, key=lambda form: form.statement.mnemonic):
        if form.statement.mnemonic != mnemonic:
            mnemonic = form.statement.mnemonic
            writer.lines.append("")
        writer.form(form)
    return "\n".join(writer.lines) + "\n"
