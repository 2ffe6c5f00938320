"""From SymPy's expressions to operators, for both the builder and programs."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

from ._library import FIRST_UNARY, OPERATORS, InputError

T = TypeVar("T")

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


class Converter(Generic[T]):
    """Each distinct subexpression is converted once. `apply` takes an operator's name, or "select", and operands."""

    def __init__(self, symbols: Mapping[Any, T], number: Callable[[float], T], apply: Callable[..., T]) -> None:
        self._known: dict[Any, T] = dict(symbols)
        self._number = number
        self._apply = apply

    def convert(self, expression: Any) -> T:
        if isinstance(expression, int | float):
            return self._number(expression)
        known = self._known.get(expression)
        if known is None:
            known = self._known[expression] = self._convert_new(expression)
        return known

    def _fold(self, name: str, values: list[T]) -> T:
        return functools.reduce(functools.partial(self._apply, name), values)

    def _convert_new(self, node: Any) -> T:
        kind = type(node).__name__
        if node.is_Symbol:
            raise InputError(f"no value was given for the symbol {node}")
        if kind in ("BooleanTrue", "BooleanFalse"):
            return self._apply("equal", self._number(float(bool(node))), self._number(1))
        if node.is_Atom:
            return self._number(_real(node))
        if node.is_Add:
            return self._sum(node)
        if node.is_Mul:
            return self._product(node)
        if node.is_Pow:
            return self._power(*node.args)
        if kind == "Piecewise":
            return self._pieces(node.args)
        operands = [self.convert(operand) for operand in node.args]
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

    def _sum(self, node: Any) -> T:
        total = self.convert(node.args[0])
        for term in node.args[1:]:
            total = self._apply("add", total, self.convert(term))
        return total

    def _product(self, node: Any) -> T:
        """SymPy writes a quotient as a product with a negative power, and a negation as one with -1."""
        negated = node.args[0] == -1
        above, below = [], []
        for factor in node.args[negated:]:
            if factor.is_Pow and factor.exp.is_Number and factor.exp.is_negative:
                below.append(self.convert(factor.func(factor.base, -factor.exp)))
            else:
                above.append(self.convert(factor))
        product = self._fold("mul", above or [self._number(1)])
        product = self._apply("div", product, self._fold("mul", below)) if below else product
        return self._apply("neg", product) if negated else product

    def _power(self, base: Any, exponent: Any) -> T:
        value = self.convert(base)
        if not (exponent.is_Rational and exponent.q <= 2 and 0 < abs(exponent.p) <= _MOST_MULTIPLIED_POWER):
            return self._apply("pow", value, self.convert(exponent))
        result = value = self._apply("sqrt", value) if exponent.q == 2 else value
        for digit in f"{abs(exponent.p):b}"[1:]:
            result = self._apply("square", result)
            result = self._apply("mul", result, value) if digit == "1" else result
        return self._apply("reciprocal", result) if exponent.p < 0 else result

    def _pieces(self, pieces: Any) -> T:
        result = self._number(float("nan"))
        for value, condition in reversed(pieces):
            chosen = self.convert(value)
            always = type(condition).__name__ == "BooleanTrue"
            result = chosen if always else self._apply("select", self.convert(condition), chosen, result)
        return result


def _real(number: Any) -> float:
    try:
        return float(number)
    except TypeError:
        raise InputError(f"{number} is not a real number") from None
