"""Run NVIDIA PTX, build kernels and evaluate many formulas, without waiting for the compiler."""

from ._library import (
    ArgumentError,
    DeclinedError,
    Error,
    FaultError,
    InputError,
    LimitError,
    NoGpuError,
    NotFoundError,
    TimedOutError,
)
from ._library import library as _c_library
from .batch import Batch, Tokens, evaluate
from .builder import Builder, Pointer, Value, Variable
from .devices import Buffer, Device
from .modules import Kernel, Module, load
from .programs import Fault, Programs, token
from .vm import VirtualMachine

__version__: str = _c_library.ptxl_version().decode()

__all__ = [
    "ArgumentError",
    "Batch",
    "Buffer",
    "Builder",
    "DeclinedError",
    "Device",
    "Error",
    "Fault",
    "FaultError",
    "InputError",
    "Kernel",
    "LimitError",
    "Module",
    "NoGpuError",
    "NotFoundError",
    "Pointer",
    "Programs",
    "TimedOutError",
    "Tokens",
    "Value",
    "Variable",
    "VirtualMachine",
    "evaluate",
    "load",
    "token",
]
