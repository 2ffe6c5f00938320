"""Kernels from Python's own operators, with no C++ and no text."""

import contextlib
import ctypes
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Union

import numpy as np

from ._library import (
    ArgumentError,
    BuilderOptions,
    Handle,
    ModuleOptions,
    call,
    choice,
    create,
    encode,
    library,
    operator,
    take_bytes,
)
from ._symbolic import Converter
from .devices import Device, find_device
from .modules import Kernel, Module

Operand = Union["Value", int, float]

_TYPES = ("f32", "f64", "s32", "u32", "s64", "u64", "bool")
_PLACES = ("global_thread", "thread", "block", "block_size", "grid_size")
_UFUNCS = {
    "negative": "neg",
    "absolute": "abs",
    "subtract": "sub",
    "multiply": "mul",
    "divide": "div",
    "power": "pow",
    "minimum": "min",
    "maximum": "max",
    "remainder": "mod",
    "fabs": "abs",
    "invert": "logical_not",
    "bitwise_and": "and",
    "bitwise_or": "or",
    "bitwise_xor": "xor",
    "left_shift": "shift_left",
    "right_shift": "shift_right",
}
_LOGICAL_UFUNCS = {"logical_not": "logical_not", "logical_and": "and", "logical_or": "or", "logical_xor": "xor"}


@dataclass
class _Stretch:
    """Code that may be skipped: a branch, or what follows a break. Once it is over, its values cannot be used."""

    is_over: bool = False


def _type(name: str) -> int:
    return choice("a type", name, _TYPES)


def _forward(name: str) -> Callable[["Value", Operand], "Value"]:
    return lambda left, right: left.builder.apply(name, left, right)


def _reflected(name: str) -> Callable[["Value", Operand], "Value"]:
    return lambda right, left: right.builder.apply(name, left, right)


def _in_place(name: str) -> Callable[["Value", Operand], "Value"]:
    return lambda left, right: left._update(left.builder.apply(name, left, right))


class Value:
    """A number in a kernel. It takes Python's operators and NumPy's functions, and a plain number takes its type.

    On integers, `/` rounds toward zero and `np.fmod` is its remainder, as in C. `//` and `%` are Python's.
    """

    __slots__ = ("builder", "_id", "_type", "_block", "_stretch")

    def __init__(self, builder: "Builder", identifier: int) -> None:
        if not identifier:
            builder._check()
        self.builder = builder
        self._id = identifier
        self._type: int = library.ptxl_value_type(identifier)
        self._block: object = builder._open_block
        self._stretch: _Stretch = builder._stretches[-1]

    def _use(self) -> int:
        if self._stretch.is_over:
            raise ArgumentError("a value made in a loop or a branch is used after it; keep it in a Builder.variable")
        return self._id

    def _update(self, result: "Value") -> "Value":
        """For `+=` and the like. Giving a name to the result would not carry it round a loop or out of a branch."""
        if self._block is not self.builder._open_block:
            raise ArgumentError("only a Builder.variable can be changed in a loop or a branch")
        return result

    @property
    def type(self) -> str:
        return _TYPES[self._type]

    def to(self, type: str) -> "Value":
        """Converts, as a cast in C does."""
        return Value(self.builder, library.ptxl_build_convert(self.builder._handle, _type(type), self._use()))

    def view(self, type: str) -> "Value":
        """The same bits as another type."""
        return Value(self.builder, library.ptxl_build_reinterpret(self.builder._handle, _type(type), self._use()))

    __add__, __radd__ = _forward("add"), _reflected("add")
    __sub__, __rsub__ = _forward("sub"), _reflected("sub")
    __mul__, __rmul__ = _forward("mul"), _reflected("mul")
    __truediv__, __rtruediv__ = _forward("div"), _reflected("div")
    __floordiv__, __rfloordiv__ = _forward("floor_divide"), _reflected("floor_divide")
    __mod__, __rmod__ = _forward("mod"), _reflected("mod")
    __and__, __rand__ = _forward("and"), _reflected("and")
    __or__, __ror__ = _forward("or"), _reflected("or")
    __xor__, __rxor__ = _forward("xor"), _reflected("xor")
    __lshift__, __rlshift__ = _forward("shift_left"), _reflected("shift_left")
    __rshift__, __rrshift__ = _forward("shift_right"), _reflected("shift_right")
    __lt__, __le__ = _forward("less"), _forward("less_equal")
    __gt__, __ge__ = _forward("greater"), _forward("greater_equal")
    __eq__, __ne__ = _forward("equal"), _forward("not_equal")  # type: ignore[assignment]
    __rpow__ = _reflected("pow")
    __iadd__, __isub__, __imul__ = _in_place("add"), _in_place("sub"), _in_place("mul")
    __itruediv__, __ifloordiv__, __imod__ = _in_place("div"), _in_place("floor_divide"), _in_place("mod")
    __iand__, __ior__, __ixor__ = _in_place("and"), _in_place("or"), _in_place("xor")
    __ilshift__, __irshift__ = _in_place("shift_left"), _in_place("shift_right")

    def __ipow__(self, exponent: Operand) -> "Value":
        return self._update(self**exponent)

    def __pow__(self, exponent: Operand) -> "Value":
        squares = not isinstance(exponent, Value) and exponent == 2
        return self.builder.apply("square", self) if squares else self.builder.apply("pow", self, exponent)

    def __neg__(self) -> "Value":
        return self.builder.apply("neg", self)

    def __pos__(self) -> "Value":
        return self.to(self.type)

    def __abs__(self) -> "Value":
        return self.builder.apply("abs", self)

    def __invert__(self) -> "Value":
        return self.builder.apply("logical_not", self)

    def __bool__(self) -> bool:
        raise TypeError("a kernel's value is not known while it is built; use Builder.if_ or Builder.select")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Operand, **keywords: Any) -> Any:
        name = ufunc.__name__
        if method != "__call__" or keywords:
            return NotImplemented
        if name in _LOGICAL_UFUNCS:
            truths = (each.to("bool") if isinstance(each, Value) else bool(each) for each in operands)
            return self.builder.apply(_LOGICAL_UFUNCS[name], *truths)
        if name == "isnan":
            return self != self
        return self.builder.apply(_UFUNCS.get(name, name.replace("arc", "a")), *operands)

    def __array_function__(self, function: Any, types: Any, arguments: Any, keywords: Any) -> Any:
        if function is np.where and len(arguments) == 3:
            return self.builder.select(*arguments)
        if function is np.clip and len(arguments) == 3 and not keywords:
            return np.minimum(np.maximum(arguments[0], arguments[1]), arguments[2])
        return NotImplemented


class Variable(Value):
    """A value that can change, by `set` or by `+=` and the like. Using it reads what it holds at that point."""

    __slots__ = ()

    def set(self, value: Operand) -> None:
        self.builder._do(library.ptxl_build_assign, self._use(), self.builder._id_of(value, self._type))

    def _update(self, result: Value) -> Value:
        self.set(result)
        return self


class Pointer:
    """The address of an array in global or shared memory. Indexing it loads and stores."""

    def __init__(self, address: Value, type: str) -> None:
        self.address = address
        self.type = type
        self._type = _type(type)
        self._size = 8 if type.endswith("64") else 4

    def __add__(self, index: Value | int) -> "Pointer":
        builder = self.address.builder
        element = builder._id_of(index, _type("s64"))
        address = library.ptxl_build_element(builder._handle, self.address._use(), element, self._size)
        return Pointer(Value(builder, address), self.type)

    def __iadd__(self, index: Value | int) -> "Pointer":
        return Pointer(self.address._update((self + index).address), self.type)

    def _place(self, index: Value | int) -> tuple[int, int]:
        if isinstance(index, int | np.integer) and abs(int(index) * self._size) < 2**31:
            return self.address._use(), int(index) * self._size
        return (self + index).address._id, 0

    def __getitem__(self, index: Value | int) -> Value:
        builder = self.address.builder
        return Value(builder, library.ptxl_build_load(builder._handle, self._type, *self._place(index)))

    def __setitem__(self, index: Value | int, value: Operand) -> None:
        builder = self.address.builder
        builder._do(library.ptxl_build_store, *self._place(index), self._stored(value))

    def __iter__(self) -> Iterator[Value]:
        raise TypeError("a pointer has no length; index it")

    def atomic_add(self, index: Value | int, value: Operand) -> Value:
        """Gives the old value."""
        builder = self.address.builder
        return Value(builder, library.ptxl_build_atomic_add(builder._handle, *self._place(index), self._stored(value)))

    def _stored(self, value: Operand) -> int:
        if isinstance(value, Value) and value._type != self._type:
            raise ArgumentError(f"an array of {self.type} cannot take {value.type}; convert it with .to({self.type!r})")
        return self.address.builder._id_of(value, self._type)


class Builder:
    """One kernel. Types are named f32, f64, s32, u32, s64, u64 and bool."""

    def __init__(self, name: str = "kernel", *, fast_math: bool = False) -> None:
        options = BuilderOptions(name=encode(name), fast_math=fast_math)
        self._handle = Handle(create(library.ptxl_builder_create, options.reference), library.ptxl_builder_free)
        self._open_block = object()  # Tells one `with` block from another.
        self._stretches = [_Stretch()]  # Those that are not over.
        self._kept = 1  # How many of them outlast the open block.
        self._breaks = 0  # Out of the open loops.
        self._element_types: list[str | None] = []  # For each parameter.

    def _check(self) -> None:
        call(library.ptxl_builder_check, self._handle)

    def _do(self, function: Any, *arguments: Any) -> None:
        function(self._handle, *arguments)
        self._check()

    def _id_of(self, operand: Operand, type: int) -> int:
        if isinstance(operand, Value):
            if operand.builder is not self:
                raise ArgumentError("a value belongs to another builder")
            return operand._use()
        if isinstance(operand, str | bytes):
            raise ArgumentError(f"an operand is a value or a number, not {operand!r}")
        is_long = isinstance(operand, int | np.integer) and _TYPES[type] in ("s64", "u64")
        if is_long and 0 <= int(operand) + (2**63 if _TYPES[type] == "s64" else 0) < 2**64:
            return int(library.ptxl_build_bits(self._handle, type, int(operand) % 2**64))
        return int(library.ptxl_build_number(self._handle, type, float(operand)))

    def _ids_of(self, operands: Iterable[Operand]) -> list[int]:
        for operand in operands:
            if isinstance(operand, Value):
                return [self._id_of(other, operand._type) for other in operands]
        raise ArgumentError("plain numbers have no type; make one of them with Builder.number")

    # ---- Values ----

    def parameter(self, type: str, name: str | None = None) -> Value:
        """Adds the kernel's next parameter."""
        value = Value(self, library.ptxl_build_parameter(self._handle, _type(type), name and encode(name)))
        self._element_types.append(None)
        return value

    def pointer(self, type: str, name: str | None = None) -> Pointer:
        """Adds a parameter that is an array of this type. A launch refuses an array of another."""
        _type(type)
        pointer = Pointer(self.parameter("u64", name), type)
        self._element_types[-1] = type
        return pointer

    def shared(self, type: str, count: int = 0) -> Pointer:
        """A new array in shared memory or, with no count, the launch's dynamic one."""
        size = count * (8 if type.endswith("64") else 4)
        return Pointer(Value(self, library.ptxl_build_shared(self._handle, size)), type)

    def number(self, type: str, number: int | float) -> Value:
        value = Value(self, self._id_of(number, _type(type)))
        if type != "bool":  # The others take no instruction, so they are good anywhere.
            value._stretch = _Stretch()
        return value

    def variable(self, initial: Value) -> Variable:
        return Variable(self, library.ptxl_build_variable(self._handle, *self._ids_of([initial])))

    def index(self, place: str = "global_thread", axis: int = 0) -> Value:
        """The thread's index in the grid; or the u32 that "thread", "block", "block_size" or "grid_size" names."""
        return Value(self, library.ptxl_build_place(self._handle, choice("a place", place, _PLACES), axis))

    def apply(self, name: str, *operands: Operand) -> Value:
        """An operator by name, such as "exp" or "atan2"; or "fma" or "select"."""
        if name == "select" and len(operands) == 3:
            return self.select(*operands)
        ids = self._ids_of(operands)
        if name == "fma" and len(ids) == 3:
            return Value(self, library.ptxl_build_fma(self._handle, *ids))
        if len(ids) > 2:
            raise ArgumentError(f"{name} does not take {len(ids)} operands")
        if name in ("mod", "floor_divide") and len(ids) == 2 and library.ptxl_value_type(ids[0]) > _type("f64"):
            return self._floored(name, Value(self, ids[0]), Value(self, ids[1]))
        if name.startswith("shift") and not isinstance(operands[-1], Value):
            ids[-1] = self._id_of(operands[-1], _type("u32"))
        function = library.ptxl_build_unary if len(ids) == 1 else library.ptxl_build_binary
        return Value(self, function(self._handle, operator(name), *ids))

    def _floored(self, name: str, left: Value, right: Value) -> Value:
        """Python's `%` and `//` on integers, from C's."""
        result = self.apply("fmod" if name == "mod" else "div", left, right)
        if not left.type.startswith("s"):
            return result
        rest = result if name == "mod" else left - result * right
        overshot = (rest != 0) & ((rest ^ right) < 0)
        return self.select(overshot, result + right if name == "mod" else result - 1, result)

    def select(self, condition: Operand, if_true: Operand, if_false: Operand) -> Value:
        chooser = self._id_of(condition, _type("bool"))
        return Value(self, library.ptxl_build_select(self._handle, chooser, *self._ids_of([if_true, if_false])))

    def instruction(self, mnemonic: str, *sources: Value) -> Value | None:
        """Any PTX instruction on single values, such as "popc.b32". Gives its result, if it has one."""
        ids = (ctypes.c_uint32 * len(sources))(*(self._ids_of(sources) if sources else ()))
        result = library.ptxl_build_instruction(self._handle, encode(mnemonic), ids, len(ids))
        self._check()
        return Value(self, result) if result else None

    def sympy(self, expressions: Iterable[Any], symbols: Mapping[Any, Value], type: str | None = None) -> list[Value]:
        """Builds SymPy expressions, or a matrix's entries, and computes what they share only once.

        Numbers take the type of the symbols' values, unless one is given.
        """
        chosen = type or next((value.type for value in symbols.values()), "f64")
        converter = Converter(symbols, lambda number: self.number(chosen, number), self.apply)
        return [converter.convert(expression) for expression in expressions]

    # ---- Control flow ----

    def _end_stretches(self) -> None:
        while len(self._stretches) > self._kept:
            self._stretches.pop().is_over = True

    @contextlib.contextmanager
    def _block(self, function: Any, *arguments: Any) -> Iterator[None]:
        self._do(function, *arguments)
        outer = self._open_block, self._kept
        self._open_block, self._kept = object(), len(self._stretches)
        yield
        self._end_stretches()
        self._open_block, self._kept = outer
        self._do(library.ptxl_build_end)

    @contextlib.contextmanager
    def if_(self, condition: Value) -> Iterator[None]:
        """For a `with` block, inside which `else_` may be called once."""
        breaks = self._breaks
        with self._block(library.ptxl_build_if, self._id_of(condition, _type("bool"))):
            self._stretches.append(_Stretch())
            yield
        if self._breaks > breaks:
            self._stretches.append(_Stretch())

    def else_(self) -> None:
        self._do(library.ptxl_build_else)
        self._end_stretches()
        self._stretches.append(_Stretch())

    @contextlib.contextmanager
    def loop(self) -> Iterator[None]:
        """For a `with` block, which repeats until `break_if` leaves it."""
        breaks = self._breaks
        with self._block(library.ptxl_build_loop):
            yield
        self._breaks = breaks

    def break_if(self, condition: Value) -> None:
        self._do(library.ptxl_build_break_if, self._id_of(condition, _type("bool")))
        self._breaks += 1
        self._stretches.append(_Stretch())

    @contextlib.contextmanager
    def range(self, start: Operand, stop: Operand, step: Operand = 1) -> Iterator[Value]:
        """For a `with` block that counts up. Plain numbers alone count in s32."""
        if not isinstance(step, Value) and step <= 0:
            raise ArgumentError(f"a range counts up, so its step cannot be {step}; use Builder.loop")
        type = next((bound.type for bound in (start, stop, step) if isinstance(bound, Value)), "s32")
        counter = self.variable(start if isinstance(start, Value) else self.number(type, start))
        with self.loop():
            self.break_if(counter >= stop)
            yield +counter
            counter.set(counter + step)

    def return_(self) -> None:
        self._do(library.ptxl_build_return)

    def barrier(self) -> None:
        self._do(library.ptxl_build_barrier)

    # ---- Results ----

    @property
    def instruction_count(self) -> int:
        return int(library.ptxl_builder_instruction_count(self._handle))

    def ptx(self) -> str:
        return take_bytes(library.ptxl_builder_print, self._handle).decode()

    def load(self, device: Device | str | None = None) -> Kernel:
        """The kernel as it stands."""
        chosen = find_device(device)
        pointer = create(library.ptxl_builder_load, self._handle, chosen._handle, ModuleOptions().reference)
        kernel = Module(chosen, pointer).kernel()
        kernel._element_types = list(self._element_types)
        return kernel
