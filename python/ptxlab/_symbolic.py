"""From SymPy's expressions to operators, for both the builder and programs.

Nothing here recurses, and SymPy is never asked to, since Python would stop that a few hundred levels down.
"""

import functools
from collections.abc import Callable, Container, Generator, Iterable, Iterator, Mapping
from typing import Any, Generic, TypeVar, cast

from ._library import FIRST_UNARY, OPERATORS, InputError

T = TypeVar("T")
# Yields each subexpression that it needs, and is sent its value.
Conversion = Generator[Any, T, T]

_MOST_MULTIPLIED_POWER = 32
_RENAMED = {
    "Abs": "abs",
    "ceiling": "ceil",
    "Min": "min",
    "Max": "max",
    "Mod": "mod",
    "And": "and",
    "Or": "or",
    "Not": "logical_not",
    "StrictLessThan": "less",
    "LessThan": "less_equal",
    "StrictGreaterThan": "greater",
    "GreaterThan": "greater_equal",
    "Equality": "equal",
    "Unequality": "not_equal",
}
_RECIPROCALS = {"sec": "cos", "csc": "sin", "cot": "tan", "sech": "cosh", "csch": "sinh", "coth": "tanh"}


def _from_the_leaves(expression: Any, passed: Container[int] = ()) -> Iterator[Any]:
    """Each node once, after its arguments, but for those whose id is in `passed`."""
    seen, stack = set(), [(expression, False)]
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            yield node
        elif id(node) not in seen and id(node) not in passed:
            seen.add(id(node))
            stack += [(node, True), *((argument, False) for argument in _arguments(node))]


def _arguments(node: Any) -> Iterable[Any]:
    return () if getattr(node, "is_Symbol", False) else getattr(node, "args", ())


def symbols_in(expression: Any) -> set[Any]:
    leaves = (node for node in _from_the_leaves(expression) if not _arguments(node))
    return {symbol for leaf in leaves for symbol in getattr(leaf, "free_symbols", ())}


class Converter(Generic[T]):
    """Each distinct subexpression is converted once. `apply` takes an operator's name, or "select", and operands."""

    def __init__(self, symbols: Mapping[Any, T], number: Callable[[float], T], apply: Callable[..., T]) -> None:
        self._shapes: dict[Any, int] = {}
        self._nodes: dict[int, tuple[int, Any]] = {}  # By id: its shape, and itself so that the id is not reused.
        self._known = {self._shape(symbol): value for symbol, value in symbols.items()}
        self._number = number
        self._apply = apply

    def convert(self, expression: Any) -> T:
        stack = [self._convert(expression)]
        value: Any = None
        while stack:
            try:
                stack.append(self._convert(stack[-1].send(value)))
                value = None
            except StopIteration as end:
                stack.pop()
                value = end.value
        return cast(T, value)

    def _shape(self, expression: Any) -> int:
        """The same number for equal expressions."""
        for node in _from_the_leaves(expression, self._nodes):
            key = (type(node), tuple(self._nodes[id(argument)][0] for argument in _arguments(node)) or node)
            self._nodes[id(node)] = self._shapes.setdefault(key, len(self._shapes)), node
            hash(node)  # SymPy keeps it, so hashing a parent later goes one level down.
        return self._nodes[id(expression)][0]

    def _convert(self, expression: Any) -> Conversion[T]:
        if isinstance(expression, int | float):
            return self._number(expression)
        shape = self._shape(expression)
        if shape not in self._known:
            self._known[shape] = yield from self._convert_new(expression)
        return self._known[shape]

    def _fold(self, name: str, values: list[T]) -> T:
        return functools.reduce(functools.partial(self._apply, name), values)

    def _convert_new(self, node: Any) -> Conversion[T]:
        kind = type(node).__name__
        if node.is_Symbol:
            raise InputError(f"no value was given for the symbol {node}")
        if kind in ("BooleanTrue", "BooleanFalse"):
            return self._apply("equal", self._number(float(bool(node))), self._number(1))
        if node.is_Atom:
            return self._number(_real(node))
        if node.is_Add:
            return (yield from self._sum(node))
        if node.is_Mul:
            return (yield from self._product(node))
        if node.is_Pow:
            return (yield from self._power(*node.args))
        if kind == "Piecewise":
            return (yield from self._pieces(node.args))
        operands = []
        for operand in node.args:
            operands.append((yield operand))
        return self._function(kind, operands)

    def _function(self, kind: str, operands: list[T]) -> T:
        if kind == "UnevaluatedExpr":
            return operands[0]
        if kind == "ITE":
            return self._apply("select", *operands)
        if kind == "Xor":
            return functools.reduce(lambda a, b: self._apply("select", a, self._apply("logical_not", b), b), operands)
        if kind == "log" and len(operands) == 2:
            return self._apply("div", *(self._apply("log", operand) for operand in operands))
        if kind in _RECIPROCALS:
            return self._apply("reciprocal", self._apply(_RECIPROCALS[kind], *operands))
        if kind.startswith("a") and kind[1:] in _RECIPROCALS:
            return self._apply("a" + _RECIPROCALS[kind[1:]], self._apply("reciprocal", *operands))
        if kind == "Heaviside":
            step = self._apply("max", self._apply("sign", operands[0]), self._number(0))
            return self._apply("select", self._apply("equal", operands[0], self._number(0)), operands[1], step)
        name = _RENAMED.get(kind, kind)
        if OPERATORS.get(name, 0) < FIRST_UNARY or not operands:
            raise InputError(f"ptxlab has no operator for SymPy's {kind}")
        return self._apply(name, *operands) if len(operands) == 1 else self._fold(name, operands)

    def _sum(self, node: Any) -> Conversion[T]:
        total = yield node.args[0]
        for term in node.args[1:]:
            total = self._apply("add", total, (yield term))
        return total

    def _product(self, node: Any) -> Conversion[T]:
        """SymPy writes a quotient as a product with a negative power, and a negation as one with -1."""
        negated = node.args[0].is_Number and node.args[0] == -1
        above, below = [], []
        for factor in node.args[negated:]:
            if factor.is_Pow and factor.exp.is_Number and factor.exp.is_negative:
                divisor = factor.base if factor.exp == -1 else factor.func(factor.base, -factor.exp, evaluate=False)
                below.append((yield divisor))
            else:
                above.append((yield factor))
        product = self._fold("mul", above or [self._number(1)])
        product = self._apply("div", product, self._fold("mul", below)) if below else product
        return self._apply("neg", product) if negated else product

    def _power(self, base: Any, exponent: Any) -> Conversion[T]:
        value = yield base
        if not (exponent.is_Rational and exponent.q <= 2 and 0 < abs(exponent.p) <= _MOST_MULTIPLIED_POWER):
            return self._apply("pow", value, (yield exponent))
        result = value = self._apply("sqrt", value) if exponent.q == 2 else value
        for digit in f"{abs(exponent.p):b}"[1:]:
            result = self._apply("square", result)
            result = self._apply("mul", result, value) if digit == "1" else result
        return self._apply("reciprocal", result) if exponent.p < 0 else result

    def _pieces(self, pieces: Any) -> Conversion[T]:
        result = self._number(float("nan"))
        for value, condition in reversed(pieces):
            chosen = yield value
            always = type(condition).__name__ == "BooleanTrue"
            result = chosen if always else self._apply("select", (yield condition), chosen, result)
        return result


def _real(number: Any) -> float:
    try:
        return float(number)
    except TypeError:
        raise InputError(f"{number} is not a real number") from None
