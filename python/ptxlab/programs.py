"""Sets of small programs: formulas, tapes, tokens and SymPy expressions."""

import ctypes
import enum
import keyword
import os
import re
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import to_host
from ._library import (
    FIRST_BINARY,
    OPERATORS,
    ArgumentError,
    Handle,
    InputError,
    LimitError,
    call,
    choice,
    create,
    encode,
    library,
    operator,
    string_list,
)
from ._symbolic import Converter, symbols_in

ORDERS = ("postfix", "prefix")
_PICKLE_VERSION = 1
_MOST_TOKENS = 1 << 22
_NAMES = {op: name for name, op in OPERATORS.items()}
_INFIX = {"add": "+", "sub": "-", "mul": "*", "div": "/", "and": "and", "or": "or"}
# A name that is a constant unless a column has it. Comments and backquotes are matched only to pass over them.
_CONSTANT_NAME = re.compile(r"#.*|`[^`\n]*`|(?<![\w.])(pi|\u03c0|e|E|tau|inf|oo|nan|True|False)(?![\w.])")


class Fault(enum.IntEnum):
    """Why a program failed."""

    NONE = 0
    OPERATOR = 1
    INDEX = 2
    UNDERFLOW = 3
    LEFTOVER = 4
    DEPTH = 5
    STEPS = 6


def token(name: str, index: int = 0) -> int:
    """One step of a program: token("variable", 2), token("constant", 0) or token("add")."""
    if not 0 <= index < 1 << 24:
        raise ArgumentError(f"a token's index is from 0 to 2**24 - 1, not {index}")
    return operator(name) | index << 8


def _copy(address: int | None, count: int, dtype: Any) -> NDArray[Any]:
    return np.frombuffer(ctypes.string_at(address or 0, count * np.dtype(dtype).itemsize), dtype).copy()


class _Tree(NamedTuple):
    word: int
    operands: tuple["_Tree", ...] = ()
    size: int = 1

    def postfix(self) -> list[int]:
        words, stack = [], [self]
        while stack:
            tree = stack.pop()
            words.append(tree.word)
            stack += tree.operands
        return words[::-1]


class Programs:
    """Programs that share their variables and one array of constants. They pickle, and a slice is a new set.

    `formulas` is text with one on each line, a path, or a sequence of strings and SymPy expressions. `variables` names
    the data's columns in order. Without it they are the names that the programs use, and data must come by name.
    """

    def __init__(
        self, formulas: str | os.PathLike[str] | Iterable[Any] = (), variables: Iterable[Any] | None = None
    ) -> None:
        names = None if variables is None else [str(name) for name in variables]
        self._is_ordered = variables is not None
        self._guesses: set[str] = set()  # Such names, in formulas that were read with no columns to go by.
        items = formulas if isinstance(formulas, str | os.PathLike) else _listed(formulas)
        if names is None and isinstance(items, list) and not all(isinstance(item, str) for item in items):
            names = _names_in(items)
        pointer = create(library.ptxl_programs_create, None if names is None else string_list(names))
        self._handle = Handle(pointer, library.ptxl_programs_free)
        self._lock = threading.RLock()
        self._version = 0  # Of the constants.
        if not isinstance(items, list):
            self._add_text(library.ptxl_programs_add_formulas, items)
        elif all(isinstance(item, str) for item in items):
            self._add_formulas(items)
        else:
            for item in items:
                self._add_formulas([item]) if isinstance(item, str) else self._add_expression(item, names or [])

    @classmethod
    def from_tape(cls, tape: str | os.PathLike[str], variables: Iterable[str] = "xyz") -> "Programs":
        """One program, from the text or the path of a tape in Fidget's .vm format."""
        programs = cls(variables=variables)
        programs._add_text(library.ptxl_programs_add_tape, tape)
        return programs

    @classmethod
    def from_tokens(
        cls, tokens: Iterable[ArrayLike], variables: Iterable[Any], constants: ArrayLike = (), order: str = "postfix"
    ) -> "Programs":
        """From a sequence of tokens for each program. A malformed one raises InputError."""
        programs = cls(variables=variables)
        programs._add_constants(constants)
        for program in tokens:
            programs._add_tokens(program, choice("the order", order, ORDERS))
        return programs

    def _add_text(self, function: Any, source: str | os.PathLike[str]) -> None:
        text, name = (encode(source), None) if isinstance(source, str) else (Path(source).read_bytes(), source)
        call(function, self._handle, text, len(text), name and os.fsencode(name))
        if not self._is_ordered:
            self._guesses.update(filter(None, _CONSTANT_NAME.findall(text.decode(errors="replace"))))

    def _add_formulas(self, formulas: list[str]) -> None:
        """Errors count them as lines. Each must be one program, or results would not line up with them."""
        for index, formula in enumerate(formulas):
            if not formula.partition("#")[0].strip() or len(formula.strip().splitlines()) > 1:
                raise InputError(f"formula {index + 1} must be one line with something on it, not {formula!r}")
        self._add_text(library.ptxl_programs_add_formulas, "\n".join(formula.strip() for formula in formulas))

    def _add_constants(self, constants: ArrayLike) -> None:
        values = np.ascontiguousarray(to_host(constants, np.float64))
        call(library.ptxl_programs_add_constants, self._handle, values.ctypes.data, values.size)

    def _add_tokens(self, tokens: ArrayLike, order: int = 0) -> None:
        words = np.ascontiguousarray(to_host(tokens, np.uint32))
        if words.ndim != 1:
            raise ArgumentError(f"a program is a sequence of tokens, not an array of shape {words.shape}")
        call(library.ptxl_programs_add_tokens, self._handle, words.ctypes.data, words.size, order)

    def _add_expression(self, expression: Any, names: list[str]) -> None:
        def number(value: float) -> _Tree:
            self._add_constants([value])
            return _Tree(token("constant", self._constant_memory()[1] - 1))

        def apply(name: str, *operands: _Tree) -> _Tree:
            # What an expression shares is written out each time, so a small one can be a vast tree.
            size = 1 + sum(operand.size for operand in operands)
            if size > _MOST_TOKENS:
                raise LimitError(f"a program is limited to {_MOST_TOKENS} tokens; Builder.sympy takes larger ones")
            if name != "select":
                return _Tree(token(name), operands, size)
            # As in a formula: the side not chosen gives -0, which changes no sum.
            condition, if_true, if_false = operands
            fails = apply("logical_not", condition)
            first = apply("and", apply("neg", apply("logical_not", fails)), if_true)
            return apply("add", first, apply("and", apply("neg", fails), if_false))

        used = symbols_in(expression)
        if missing := sorted(str(symbol) for symbol in used if str(symbol) not in names):
            raise InputError(f"unknown variable {missing[0]!r}; the columns are {', '.join(names)}")
        symbols = {symbol: _Tree(token("variable", names.index(str(symbol)))) for symbol in used}
        self._add_tokens(Converter(symbols, number, apply).convert(expression).postfix())

    def __len__(self) -> int:
        return int(library.ptxl_programs_count(self._handle))

    def __getitem__(self, selection: slice) -> "Programs":
        if not isinstance(selection, slice):
            raise TypeError("Programs takes a slice; for one program, use .formula(index) or .tokens(index)")
        return _restore(*self._state(range(len(self))[selection]))

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, self._state(range(len(self)))

    def _state(self, indices: range) -> tuple[int, list[bytes], list[str], bool, set[str], bytes]:
        tokens = [self.tokens(index).astype("<u4").tobytes() for index in indices]
        constants = self.constants.astype("<f8").tobytes()
        return _PICKLE_VERSION, tokens, self.variables, self._is_ordered, self._guesses, constants

    @property
    def variables(self) -> list[str]:
        names: list[str] = []
        while (name := library.ptxl_programs_variable(self._handle, len(names))) is not None:
            names.append(name.decode(errors="surrogateescape"))
        return names

    def _uses(self, variable: str) -> bool:
        word = token("variable", self.variables.index(variable))
        return any(word in self.tokens(index) for index in range(len(self)))

    def _constant_memory(self) -> tuple[int, int]:
        count = ctypes.c_size_t()
        return library.ptxl_programs_constants(self._handle, ctypes.byref(count)) or 0, count.value

    @property
    def constants(self) -> NDArray[np.float64]:
        """Those of all the programs, in the order written. Assign to this to change them; batches follow."""
        constants = _copy(*self._constant_memory(), np.float64)
        constants.flags.writeable = False
        return constants

    @constants.setter
    def constants(self, constants: ArrayLike) -> None:
        values, (address, count) = np.ascontiguousarray(to_host(constants, np.float64)), self._constant_memory()
        if values.shape != (count,):
            raise ArgumentError(f"the programs have {count} constants, not an array of shape {values.shape}")
        with self._lock:
            ctypes.memmove(address, values.ctypes.data, values.nbytes)
            self._version += 1

    def tokens(self, index: int) -> NDArray[np.uint32]:
        """In postfix order."""
        count = ctypes.c_size_t()
        address = library.ptxl_programs_tokens(self._handle, range(len(self))[index], ctypes.byref(count))
        return _copy(address, count.value, np.uint32)

    def formula(self, index: int) -> str:
        """Text that means the same, with the constants as they now are."""
        constants, variables = self.constants, self.variables
        stack: list[str] = []
        slots: dict[int, str] = {}
        for number, op in (divmod(int(word), 256) for word in self.tokens(index)):
            name = _NAMES[op]
            if name == "variable":
                is_plain = variables[number].isidentifier() and not keyword.iskeyword(variables[number])
                stack.append(variables[number] if is_plain else f"`{variables[number]}`")
            elif name in ("constant", "recall"):
                stack.append(slots[number] if name == "recall" else repr(float(constants[number])))
            elif name == "keep":
                slots[number] = stack[-1]
            elif op < FIRST_BINARY:
                stack[-1] = f"{name}({stack[-1]})"
            else:
                right = stack.pop()
                stack[-1] = (
                    f"({stack[-1]} {_INFIX[name]} {right})" if name in _INFIX else f"{name}({stack[-1]}, {right})"
                )
        return stack[0][1:-1] if stack[0].startswith("(") else stack[0]


def _listed(formulas: Any) -> list[Any]:
    is_many = (isinstance(formulas, Iterable) and not isinstance(formulas, bytes)) or hasattr(formulas, "shape")
    items = [item.item() if isinstance(item, np.generic) else item for item in (formulas if is_many else [formulas])]
    for item in items:
        if not isinstance(item, str | int | float) and not hasattr(type(item), "free_symbols"):
            raise ArgumentError(f"a formula is a string or a SymPy expression, not a {type(item).__name__}")
    return items


def _names_in(items: Sequence[Any]) -> list[str]:
    """An expression's symbols have no order of their own, so they go by name."""
    names: dict[str, None] = {}
    for item in items:
        own = Programs([item]).variables if isinstance(item, str) else sorted(map(str, symbols_in(item)))
        names |= dict.fromkeys(own)
    return list(names)


def _restore(
    version: int, tokens: list[bytes], variables: list[str], is_ordered: bool, guesses: set[str], constants: bytes
) -> Programs:
    if version != _PICKLE_VERSION:
        raise InputError(f"these programs were pickled in format {version}, which needs a newer ptxlab")
    words = (np.frombuffer(program, "<u4") for program in tokens)
    programs = Programs.from_tokens(words, variables, np.frombuffer(constants, "<f8"))
    programs._is_ordered, programs._guesses = is_ordered, guesses
    return programs
