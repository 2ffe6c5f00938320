"""Many programs over many rows."""

import ctypes
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ._arrays import Space, View, choose_space, element_type, is_on_gpu, shape_of, to_host
from ._library import (
    ArgumentError,
    BatchOptions,
    Evaluation,
    Handle,
    InputError,
    Options,
    TokenArrays,
    call,
    choice,
    create,
    library,
)
from .devices import Buffer, Device
from .programs import ORDERS, Programs

_METHODS = ("auto", "interpreter", "direct", "cpu")
_DTYPES = ("float32", "float64")
_LOSSES = ("", "mse", "mae")
# Programs that were read with no columns to go by have these as variables.
_CONSTANTS = {"e": np.e, "E": np.e, "tau": 2 * np.pi}


@dataclass
class Tokens:
    """Programs in arrays of your own, which each evaluation reads afresh and which a kernel may change.

    `tokens` is [programs, length] of 32-bit integers, where a shorter program ends with 0. A malformed program gives
    NaN and a fault, and harms no other.
    """

    tokens: Any
    constants: Any = ()
    order: str = "postfix"

    def _describe(self, space: Space, dtype: DTypeLike, words: int = 1) -> tuple[Options, list[View]]:
        tokens, constants = space.view(self.tokens, np.uint32), space.view(self.constants, dtype)
        if len(tokens.shape) != 2 or max(tokens.shape) >= 2**32:
            raise ArgumentError(f"tokens are an array of [programs, length], not of shape {tokens.shape}")
        if words > 1 and 0 not in constants.shape and constants.shape[1:] != (words,):
            raise ArgumentError(f"constants are an array of [constants, {words}], not of shape {constants.shape}")
        arrays = TokenArrays(
            tokens=tokens.address,
            programs=tokens.shape[0],
            length=tokens.shape[1],
            constants=constants.address,
            constant_count=min(int(np.prod(constants.shape)) // words, 1 << 24),
            order=choice("the order", self.order, ORDERS),
        )
        return arrays, [tokens, constants]


def _keys(data: Any) -> Any:
    """Of a dict, a record array, or a table of pandas, Arrow or Polars. Anything else gives None."""
    if hasattr(data, "keys"):
        return data.keys()
    if isinstance(data, np.ndarray):
        return data.dtype.names
    return data.column_names if hasattr(data, "column_names") else getattr(data, "columns", None)


def _has_named_columns(data: Any) -> bool:
    return _keys(data) is not None


def _column_names(data: Any) -> dict[str, Any]:
    return {str(key): key for key in _keys(data)}


def _column(data: Any, name: str) -> Any:
    if not _has_named_columns(data):
        raise ArgumentError(f"this data's columns have no names, so give an array in place of {name!r}")
    names = _column_names(data)
    if name not in names:
        raise InputError(f"unknown variable {name!r}; the columns are {', '.join(names)}")
    return data[names[name]]


def _variables(programs: Programs, data: Any) -> list[Any]:
    """A column for each, and at least one, which gives the number of rows."""
    given, variables = _column_names(data), programs.variables
    if hidden := sorted(programs._guesses.intersection(given).difference(variables)):
        raise ArgumentError(f"{hidden[0]} is both a constant and a column; say which are columns with `variables`")
    spare = _column(data, next((name for name in (*variables, *given) if name in given), ""))

    def column(name: str) -> Any:
        if name in given:
            return data[given[name]]
        if name in programs._guesses and name in _CONSTANTS:
            return np.full(shape_of(spare), _CONSTANTS[name])
        # A variable that no program uses, such as a flat model's z, may be missing.
        return _column(data, name) if programs._uses(name) else spare

    return [column(name) for name in variables] or [np.zeros(shape_of(spare)) if _is_on_host(spare) else spare]


def _is_on_host(array: Any) -> bool:
    return not (isinstance(array, Buffer) or is_on_gpu(array))


def _check_weights(weights: Any) -> None:
    """Reading those on a device would wait for it."""
    if weights is not None and _is_on_host(weights):
        host = to_host(weights, np.float64)
        if host.size and not (np.isfinite(host).all() and host.min() >= 0 and host.max() > 0):
            raise ArgumentError("weights are finite, none is negative, and at least one is above 0")


class Batch:
    """Evaluates programs, which are `Programs`, what that is made from, or `Tokens`. Assign `.programs` to change them.

    Data is an array of [rows, variables], or columns by name in a dict or a data frame. CuPy and PyTorch arrays are
    used where they lie, in the current stream, and give results of their own kind. Anything else gives NumPy arrays.
    With no device, the first data decides it. With no dtype, it computes in float32 if the data is that or with
    `fast_math`, and otherwise in float64.
    """

    def __init__(
        self,
        programs: Any = (),
        *,
        variables: Iterable[Any] | None = None,
        dtype: DTypeLike | None = None,
        fast_math: bool = False,
        method: str = "auto",
        device: Device | str | None = None,
    ) -> None:
        self.dtype: np.dtype[Any] | None = np.dtype(np.float32) if fast_math else None
        """None if it follows the data."""
        if dtype is not None:
            self.dtype = np.dtype({"f32": "f4", "f64": "f8"}.get(str(dtype), dtype)).newbyteorder("=")
            choice("the dtype", self.dtype.name, _DTYPES)
        self._options = BatchOptions(fast_math=fast_math, method=choice("the method", method, _METHODS))
        self._device = device
        self._variables = None if variables is None else [str(name) for name in variables]
        self._handles: dict[str, Handle] = {}  # By dtype. Queued work may still use one that is not the latest.
        self._handle: Handle | None = None
        self._lock = threading.Lock()
        self._sent: tuple[object, int] = (None, 0)
        self.programs = programs
        self.method: str | None = None
        """How the last evaluation ran: "interpreter", "direct" or "cpu"."""
        self.faults: Any = None
        """After an evaluation of `Tokens`, a `Fault` for each program."""

    def __reduce__(self) -> Any:
        raise TypeError("a Batch stays with its device; pickle its programs instead")

    @property
    def programs(self) -> Any:
        return self._programs

    @programs.setter
    def programs(self, programs: Any) -> None:
        is_bound = isinstance(programs, Programs) and self._variables is not None
        if is_bound and not (programs._is_ordered and programs.variables == self._variables):
            raise ArgumentError("these Programs were made with other variables; give `variables` when you make them")
        self._programs = programs if isinstance(programs, Programs | Tokens) else Programs(programs, self._variables)

    def values(self, data: Any) -> Any:
        """Every program's value in every row, as [programs, rows]."""
        return self._evaluate(data, 0, None, None)

    def losses(self, data: Any, target: Any, *, loss: str = "mse", weights: Any = None) -> Any:
        """Each program's mean squared error, or with "mae" its mean absolute error.

        The target and the weights are arrays, or the names of columns. A row whose weight is 0 is left out.
        """
        if target is None:
            raise ArgumentError("a loss needs a target")
        return self._evaluate(data, choice("the loss", loss or "none", _LOSSES), target, weights)

    def _choose_dtype(self, programs: Programs | Tokens, data: Any, inputs: list[Any]) -> np.dtype[Any]:
        if self.dtype is not None:
            return self.dtype
        if isinstance(programs, Programs) and _has_named_columns(data):  # A column made for `e` has no say.
            given = _column_names(data)
            inputs = [data[given[name]] for name in programs.variables if name in given]
        return np.dtype(np.float32 if set(map(element_type, inputs)) == {"float32"} else np.float64)

    def _open(self, arrays: list[Any], dtype: np.dtype[Any]) -> Space:
        space = choose_space(self._device, arrays)
        if dtype.name not in self._handles:
            self._options.type = _DTYPES.index(dtype.name)
            pointer = create(library.ptxl_batch_create, space.device._handle, self._options.reference)
            self._handles[dtype.name] = Handle(pointer, library.ptxl_batch_free, space.device._handle)
            self._device = space.device
        if self._handle is not self._handles[dtype.name]:
            self._handle, self._sent = self._handles[dtype.name], (None, 0)
        return space

    def _send(self, programs: Programs | Tokens, space: Space, dtype: DTypeLike) -> tuple[int, list[View]]:
        """Gives their number, and what must stay alive for the evaluation."""
        if isinstance(programs, Tokens):
            arrays, views = programs._describe(space, dtype)
            described = bytes(arrays)
            if self._sent[0] != described:
                call(library.ptxl_batch_set_tokens, self._handle, arrays.reference)
            self._sent = (described, 0)
            return arrays.programs, views
        with programs._lock:
            sent, self._sent = self._sent, (None, 0)
            if sent[0] is not programs:
                call(library.ptxl_batch_set_programs, self._handle, programs._handle, space.stream)
            elif sent[1] != programs._version:
                call(library.ptxl_batch_set_constants, self._handle, 0, *programs._constant_memory(), space.stream)
            self._sent = (programs, programs._version)
        return len(programs), []

    def _columns(self, programs: Programs | Tokens, data: Any) -> list[Any]:
        if not _column_names(data):
            raise ArgumentError("the data has no columns")
        if isinstance(programs, Programs):
            columns = _variables(programs, data)
        else:
            columns = [_column(data, name) for name in self._variables or _column_names(data)]
        if len({shape_of(column) for column in columns}) != 1 or len(shape_of(columns[0])) != 1:
            raise ArgumentError("the data needs columns of one dimension and one length")
        return columns

    def _view_data(self, programs: Programs | Tokens, data: Any, space: Space, dtype: DTypeLike) -> View:
        table = space.view(data, dtype, dense=False)
        if len(table.shape) == 1:
            table = View(table.owner, table.address, (*table.shape, 1), (*table.strides, 1))
        if len(table.shape) != 2:
            raise ArgumentError(f"the data is an array of [rows, variables], not of shape {table.shape}")
        if isinstance(programs, Programs) and len(names := programs.variables) not in (0, table.shape[1]):
            raise ArgumentError(
                f"the data has {table.shape[1]} columns, but the variables are {', '.join(names)}; "
                "name every column with `variables`"
            )
        return table if any(table.strides) else space.view(data, dtype)

    def _evaluate(self, data: Any, loss: int, target: Any, weights: Any) -> Any:
        programs = self._programs
        extras = [_column(data, extra) if isinstance(extra, str) else extra for extra in (target, weights)]
        _check_weights(extras[1])
        inputs = self._columns(programs, data) if _has_named_columns(data) else [data]
        if (
            isinstance(programs, Programs)
            and not (_has_named_columns(data) or programs._is_ordered)
            and len(programs.variables) > 1
        ):
            raise ArgumentError(
                f"which column is which of {', '.join(programs.variables)}? Give `variables`, or a dict"
            )
        own = [programs.tokens, programs.constants] if isinstance(programs, Tokens) else []
        dtype = self._choose_dtype(programs, data, inputs)
        with self._lock:
            space = self._open(inputs + extras + own, dtype)
            stacked = space.stack(inputs, dtype) if _has_named_columns(data) else data
            table = self._view_data(programs, stacked, space, dtype)
            rows = table.shape[0]
            views = [None if extra is None else space.view(extra, dtype) for extra in extras]
            if any(view and view.shape not in ((rows,), (rows, 1)) for view in views):
                raise ArgumentError(f"the target and the weights need one number for each of the {rows} rows")
            count, _alive = self._send(programs, space, dtype)
            output = space.empty((count,) if loss else (count, rows), dtype)
            faults = space.empty((count,), np.uint32) if own and rows else None
            evaluation = Evaluation(
                rows=rows,
                variables=min(table.shape[1], 2**32 - 1),
                loss=loss,
                data=table.address,
                row_stride=table.strides[0],
                variable_stride=table.strides[1],
                target=views[0].address if views[0] else 0,
                weights=views[1].address if views[1] else 0,
                output=output.address,
                faults=faults.address if faults else 0,
                stream=space.stream,
            )
            method = ctypes.c_int()
            call(library.ptxl_batch_evaluate, self._handle, evaluation.reference, ctypes.byref(method))
            self.method = _METHODS[method.value]
            self.faults = faults and space.result(faults)
            return space.result(output)


def evaluate(
    programs: Any,
    data: Any,
    target: Any = None,
    *,
    variables: Iterable[Any] | None = None,
    loss: str = "mse",
    weights: Any = None,
    dtype: DTypeLike | None = None,
    fast_math: bool = False,
    device: Device | str | None = None,
) -> Any:
    """One use of a `Batch`: its values, or with a target its losses.

    Unless `variables` names them, an array's columns are x0, x1 and so on.
    """
    if variables is None and not isinstance(programs, Programs | Tokens) and not _has_named_columns(data):
        variables = [f"x{i}" for i in range((*shape_of(data), 1, 1)[1])]
    batch = Batch(programs, variables=variables, dtype=dtype, fast_math=fast_math, device=device)
    if target is None and weights is None and loss == "mse":
        return batch.values(data)
    return batch.losses(data, target, loss=loss, weights=weights)
