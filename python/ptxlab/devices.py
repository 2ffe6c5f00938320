"""Devices, and memory on them."""

import ctypes
import functools
import re
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ._library import ArgumentError, ContextOptions, Handle, OutputCallback, call, create, library

_AUTO, _CPU, _GPU, _GPU_ORDINAL = range(4)


def _print_output(_user: int | None, text: int, size: int) -> None:
    """What a kernel prints on the CPU. On a GPU the driver prints it."""
    print(ctypes.string_at(text, size).decode(errors="replace"), end="")


_OUTPUT = OutputCallback(_print_output)  # It must outlive every context.


def _current_ordinal() -> int:
    """Of the GPU that the library takes when none is named."""
    ordinal = ctypes.c_int()
    ctypes.CDLL("libcuda.so.1").cuCtxGetDevice(ctypes.byref(ordinal))
    return ordinal.value


class Device:
    """Where work runs: "cpu", "gpu:N", "gpu" for the current one, or "auto" for that if there is one.

    Wherever a device is asked for, its name will do.
    """

    def __init__(self, name: str = "auto", *, cache: bool = True) -> None:
        match = re.fullmatch(r"auto|cpu|(gpu|cuda)(?::(\d{1,4}))?", name)
        if not match:
            raise ArgumentError(f"a device is auto, cpu, gpu or gpu:N, not {name!r}")
        self.name = name
        self._cache = cache
        kind = _GPU_ORDINAL if match[2] else _GPU if match[1] else _CPU if name == "cpu" else _AUTO
        options = ContextOptions(device=kind, gpu_ordinal=int(match[2] or 0), no_cache=not cache, output=_OUTPUT)
        self._handle = Handle(create(library.ptxl_context_create, options.reference), library.ptxl_context_free)
        self.is_gpu: bool = library.ptxl_context_device(self._handle) == _GPU
        self.ordinal = int(match[2]) if match[2] else _current_ordinal() if self.is_gpu else None

    def __repr__(self) -> str:
        return f"Device({self.name!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return _shared_device, (self.name, self._cache)

    def _reaches(self, other: "Device") -> bool:
        """Whether its kernels can use memory that the other allocated."""
        return self is other or (self.is_gpu and self.ordinal == other.ordinal)

    def synchronize(self, stream: int = 0) -> None:
        """Waits for the stream's work, and raises FaultError if a kernel in it failed."""
        call(library.ptxl_synchronize, self._handle, stream)

    def zeros(self, shape: int | tuple[int, ...], dtype: DTypeLike = np.float32) -> "Buffer":
        return Buffer(self, tuple(map(int, np.atleast_1d(shape))), dtype)

    def upload(self, array: ArrayLike, dtype: DTypeLike | None = None) -> "Buffer":
        """Copies an array here, so that many calls can use it with no more copying."""
        host = np.asarray(array, dtype)
        buffer = Buffer(self, host.shape, host.dtype.newbyteorder("="))
        buffer.write(host)
        return buffer


@functools.cache
def _shared_device(name: str, cache: bool) -> Device:
    return Device(name, cache=cache)


def find_device(device: "Device | str | None") -> Device:
    return device if isinstance(device, Device) else _shared_device(str(device or "auto"), True)


class Buffer:
    """An array in a device's memory, in C order. CuPy and PyTorch can view one that is on a GPU."""

    def __init__(self, device: Device, shape: tuple[int, ...], dtype: DTypeLike) -> None:
        self.device = device
        self.shape = shape
        self.dtype = np.dtype(dtype)
        if self.dtype.hasobject or min(shape, default=0) < 0:
            raise ArgumentError(f"a device cannot hold an array of {self.dtype} and shape {shape}")
        self.nbytes = functools.reduce(lambda size, extent: size * int(extent), shape, self.dtype.itemsize)
        pointer = create(library.ptxl_memory_allocate, device._handle, min(self.nbytes, 1 << 62))
        self.address = pointer.value or 0
        free = functools.partial(library.ptxl_memory_free, device._handle, self.address)
        self._handle = Handle(pointer, lambda _: free(), device._handle)

    def write(self, array: ArrayLike, stream: int = 0) -> None:
        host = np.ascontiguousarray(np.broadcast_to(np.asarray(array, self.dtype), self.shape))
        call(library.ptxl_memory_write, self.device._handle, self.address, host.ctypes.data, self.nbytes, stream)

    def numpy(self, stream: int = 0) -> NDArray[Any]:
        """A copy, taken after the stream's work."""
        host = np.empty(self.shape, self.dtype)
        call(library.ptxl_memory_read, self.device._handle, host.ctypes.data, self.address, self.nbytes, stream)
        return host

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self.numpy(), dtype)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if not self.device.is_gpu:
            raise AttributeError("the buffer is not on a GPU")
        return {"shape": self.shape, "typestr": self.dtype.str, "data": (self.address, False), "version": 2}
