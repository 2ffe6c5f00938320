"""One line of nvdisasm's output, taken apart."""

import re
from functools import cache
from typing import NamedTuple

NUMBERED = {
    "R": "register",
    "UR": "uniform",
    "P": "predicate",
    "UP": "uniform_predicate",
    "B": "barrier",
    "SB": "scoreboard",
}
ZERO = {"R": 255, "UR": 63, "P": 7, "UP": 7}
SIGNS = {"-": "negate", "|": "absolute", "~": "invert", "!": "not"}
NUMBERS = ("number", "uniform", "bank", "value")

HEX = r"-?0x[0-9a-f]+"
FLOAT = re.compile(r"[-+]?(INF|[QS]NAN|\d+(\.\d+)?(e[-+]\d+)?)")
REGISTER = re.compile(r"(UR|R|UP|P|SB|B)(\d+|Z|T)((?:\.\w+)*)")
DESCRIPTOR = re.compile(r"(g?desc)\[UR(\d+|Z)\]((?:\.\w+)*)")
ADDRESS = re.compile(
    rf"(?:c\[(?P<bank>{HEX})\]|(?P<prefix>cx|desc)\[UR(?P<descriptor>\d+|Z)\])?"
    rf"\[(?:R(?P<number>\d+|Z)(?P<inner>(?:\.\w+)*))?\+?(?:UR(?P<uniform>\d+|Z))?\+?(?P<value>{HEX})?\]"
    r"(?P<outer>(?:\.\w+)*)"
)
NAME = re.compile(r"[A-Za-z][\w.]*|\{[\d,]*\}")
# How IMAD prints for particular operand values.
SPELLING = re.compile(r"^IMAD\.(MOV|SHL|IADD)")


class Operand(NamedTuple):
    kind: str
    uniform_use: str = ""  # "adds_uniform" or "has_descriptor"
    number: int = 0
    uniform: int = 0
    bank: int = 0
    value: int = 0
    real: str = ""
    suffix: str = ""
    flags: frozenset[str] = frozenset()
    spaced: bool = False  # Follows a space and no comma.


class Statement(NamedTuple):
    guard: str
    mnemonic: str
    modifiers: tuple[str, ...]
    operands: tuple[Operand, ...]

    @property
    def shape(self) -> tuple[str, ...]:
        return (self.mnemonic, *(operand.kind + operand.uniform_use for operand in self.operands))


def register_number(prefix: str, digits: str) -> int:
    return int(digits) if digits.isdigit() else ZERO[prefix]


def parse_address(parts: dict[str, str]) -> Operand:
    return Operand(
        kind="constant" if parts["bank"] or parts["prefix"] == "cx" else "memory",
        uniform_use="has_descriptor" if parts["prefix"] else "adds_uniform" if parts["uniform"] else "",
        number=register_number("R", parts["number"]),
        uniform=register_number("UR", parts["descriptor"] or parts["uniform"] or "0"),
        bank=int(parts["bank"] or "0", 16),
        value=int(parts["value"] or "0", 16),
        suffix=parts["inner"] + parts["outer"],
    )


def parse_bare(text: str) -> Operand | None:
    if (match := REGISTER.fullmatch(text)) and (match[2].isdigit() or match[1] in ZERO):
        return Operand(NUMBERED[match[1]], number=register_number(match[1], match[2]), suffix=match[3])
    if match := DESCRIPTOR.fullmatch(text):
        kind = "descriptor" if match[1] == "desc" else "matrix_descriptor"
        return Operand(kind, number=register_number("UR", match[2]), suffix=match[3])
    if match := ADDRESS.fullmatch(text):
        return parse_address(match.groupdict(""))
    return Operand("name", suffix=text) if NAME.fullmatch(text) else None


@cache
def parse_operand(text: str) -> Operand | None:
    if text.startswith(" "):
        operand = parse_operand(text[1:])
        return operand and operand._replace(spaced=True)
    if text.startswith("@"):
        return Operand("target", value=int(text[1:]))
    if re.fullmatch(HEX, text):
        return Operand("integer", value=int(text, 16))
    if FLOAT.fullmatch(text):
        return Operand("float", real=text)
    flags = {flag for sign, flag in SIGNS.items() if sign in text[:2]} | ({"reuse"} if ".reuse" in text else set())
    operand = parse_bare(text.lstrip("-~!").replace("|", "").replace(".reuse", ""))
    return operand and operand._replace(flags=frozenset(flags))


def parse(text: str) -> Statement | None:
    """None for a reserved value, or for syntax that ptxlab lacks."""
    if not text or "INVALID" in text or "???" in text:
        return None
    guard = ""
    if text.startswith("@"):
        guard, _, text = text.partition(" ")
    name, _, rest = text.replace("] [", "][").partition(" ")
    mnemonic, *modifiers = SPELLING.sub("IMAD", name).split(".")
    operands = []
    for between_commas in rest.split(", ") if rest else ():
        for index, piece in enumerate(between_commas.split()):
            operand = parse_operand(" " + piece if index else piece)
            if not operand:
                return None
            operands.append(operand)
    return Statement(guard, mnemonic, tuple(modifiers), tuple(operands))
