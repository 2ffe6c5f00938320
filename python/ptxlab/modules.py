"""Loading PTX and launching its kernels."""

import ctypes
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._arrays import choose_space, element_type, is_on_gpu, to_host
from ._library import (
    ENGINES,
    ArgumentError,
    Handle,
    LaunchOptions,
    ModuleOptions,
    call,
    choice,
    create,
    encode,
    library,
    string_list,
    take_bytes,
)
from .devices import Buffer, Device, find_device

Extent = int | tuple[int, ...]
_LANGUAGES = ("ptx", "cuda", "sass", "cubin")
# What a builder's pointer takes. As in PTX, signs are free.
_ELEMENTS = {
    "f32": ("float32",),
    "f64": ("float64",),
    "s32": ("int32", "uint32"),
    "u32": ("uint32", "int32"),
    "s64": ("int64", "uint64"),
    "u64": ("uint64", "int64"),
}


def _extent(what: str, extent: Extent) -> tuple[int, ...]:
    sizes = np.atleast_1d(extent)
    if not 1 <= len(sizes) <= 3 or not all(0 < size < 2**32 and size == int(size) for size in sizes):
        raise ArgumentError(f"the {what} has one to three sizes, each a whole number from 1, not {extent}")
    return tuple(map(int, sizes))


def _pack_number(number: int | float, kind: str, size: int) -> bytes | None:
    if kind.startswith("f") or (kind.startswith("b") and isinstance(number, float)):
        return np.array(number, f"f{size}").tobytes() if size in (2, 4, 8) else None
    fits = isinstance(number, int) and -(1 << 8 * size - 1) <= number < 1 << 8 * size
    return (int(number) % (1 << 8 * size)).to_bytes(size, "little") if fits else None


class Kernel:
    """Call it to launch it."""

    def __init__(self, module: "Module", pointer: ctypes.c_void_p) -> None:
        self.module = module
        self._pointer = pointer
        self.name: str = library.ptxl_kernel_name(pointer).decode()
        self._parameters = [
            (
                library.ptxl_kernel_parameter_name(pointer, i).decode(),
                library.ptxl_kernel_parameter_type(pointer, i).decode(),
                library.ptxl_kernel_parameter_size(pointer, i),
            )
            for i in range(library.ptxl_kernel_parameter_count(pointer))
        ]
        self._element_types: list[str | None] = [None] * len(self._parameters)  # Only a builder knows them.

    def _pack(self, index: int, argument: Any, address: int | None) -> bytes:
        name, kind, size = self._parameters[index]
        packed: bytes | None
        if address is not None:
            wanted = _ELEMENTS.get(self._element_types[index] or "")
            if wanted and (held := element_type(argument)) not in wanted:
                raise ArgumentError(f"parameter {index + 1} of {self.name} is an array of {wanted[0]}, not of {held}")
            packed = None if kind.startswith("f") else address.to_bytes(8, "little")
        elif isinstance(argument, bytes | np.void) or (isinstance(argument, np.generic) and kind.startswith("b")):
            packed = argument if isinstance(argument, bytes) else argument.tobytes()
        else:
            packed = _pack_number(argument.item() if isinstance(argument, np.generic) else argument, kind, size)
        if packed is None or len(packed) != size:
            given = "an array" if address is not None else repr(argument)
            raise ArgumentError(
                f"parameter {index + 1} of {self.name}, {name}, is {size} bytes of .{kind}, not {given}"
            )
        return packed

    def __call__(
        self,
        *arguments: Any,
        grid: Extent = 1,
        block: Extent = 1,
        shared: int = 0,
        engine: str = "auto",
        stream: int | None = None,
        timeout: float | None = None,
    ) -> str:
        """Gives the name of the engine that took it.

        An argument is a number, an array or, for a structure, bytes. Arrays on the GPU are used in place, and the
        launch is queued in their library's current stream. A NumPy array is copied to the device and, once the kernel
        has finished, back. With a timeout above 0, in seconds, the call waits for the kernel.
        """
        if len(arguments) != len(self._parameters):
            raise ArgumentError(f"{self.name} takes {len(self._parameters)} arguments, not {len(arguments)}")
        arrays = {id(array): array for array in arguments if not isinstance(array, int | float | bytes | np.generic)}
        if wrong := [array for array in arrays.values() if not hasattr(array, "shape") and not is_on_gpu(array)]:
            raise ArgumentError(f"an argument is a number, an array or bytes, not a {type(wrong[0]).__name__}")
        space = choose_space(self.module.device, list(arrays.values()))
        stream = space.stream if stream is None else stream
        views = {key: space.view(array) for key, array in arrays.items()}
        values = [
            ctypes.create_string_buffer(self._pack(i, item, views[id(item)].address if id(item) in views else None))
            for i, item in enumerate(arguments)
        ]
        if not 0 <= shared < 2**32:
            raise ArgumentError(f"a block cannot have {shared} bytes of shared memory")
        options = LaunchOptions(
            grid=_extent("grid", grid),
            block=_extent("block", block),
            shared_bytes=shared,
            engine=choice("the engine", engine, ENGINES),
            stream=stream,
            timeout=timeout or 0,
        )
        pointers, taken = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values)), ctypes.c_int()
        call(library.ptxl_launch, self._pointer, options.reference, pointers, ctypes.byref(taken))
        staged = [key for key, array in arrays.items() if not isinstance(array, Buffer) and not is_on_gpu(array)]
        _copy_back([(to_host(arrays[key]), views[key].owner.numpy(stream)) for key in staged])
        return ENGINES[taken.value]


def _copy_back(pairs: list[tuple[Any, Any]]) -> None:
    """An array that the kernel only read must not undo what it wrote through another view of the same memory."""
    changed = [(host, result) for host, result in pairs if host.astype(result.dtype).tobytes() != result.tobytes()]
    for host, result in changed:
        host[...] = result


class Module:
    """Parsed and checked code, from `load` or `Builder.load`."""

    def __init__(self, device: Device, pointer: ctypes.c_void_p) -> None:
        self.device = device
        self._handle = Handle(pointer, library.ptxl_module_free, device._handle)

    @property
    def kernels(self) -> list[Kernel]:
        count = library.ptxl_module_kernel_count(self._handle)
        return [Kernel(self, library.ptxl_module_kernel(self._handle, index)) for index in range(count)]

    def kernel(self, name: str | None = None) -> Kernel:
        """By its plain, mangled or demangled name; with none, the only kernel."""
        return Kernel(self, create(library.ptxl_module_find_kernel, self._handle, name and encode(name)))

    def read(self, name: str, dtype: DTypeLike, stream: int = 0) -> NDArray[Any]:
        """A copy of a .global or .const variable as an array of one dimension, taken after the stream's work."""
        size, element = ctypes.c_size_t(), np.dtype(dtype)
        call(library.ptxl_module_find_variable, self._handle, encode(name), None, ctypes.byref(size))
        if element.hasobject or not element.itemsize or size.value % element.itemsize:
            raise ArgumentError(f"{name} has {size.value} bytes, so it is no array of {element}")
        host = np.empty(size.value // element.itemsize, element)
        call(library.ptxl_module_read_variable, self._handle, encode(name), 0, host.ctypes.data, host.nbytes, stream)
        return host

    def write(self, name: str, value: Any, stream: int = 0) -> None:
        """Copies bytes, or a NumPy array or scalar of the variable's type, to the start of the variable."""
        if not isinstance(value, bytes | np.ndarray | np.generic) or np.asarray(value).dtype.hasobject:
            raise ArgumentError(f"{name} takes bytes or typed numbers, such as np.float32(1), not {value!r}")
        if not isinstance(value, bytes):
            host = to_host(value)
            value = host.astype(host.dtype.newbyteorder("=")).tobytes()
        call(library.ptxl_module_write_variable, self._handle, encode(name), 0, value, len(value), stream)

    def compile(self, engine: str = "native") -> bytes:
        """A cubin that any program can load. It needs no GPU."""
        return take_bytes(library.ptxl_compile, self._handle, choice("the engine", engine, ENGINES))


def load(
    source: str | bytes | os.PathLike[str],
    *,
    device: Device | str | None = None,
    language: str = "ptx",
    fmad: bool = False,
    defines: Mapping[str, object] | None = None,
    include: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] = (),
) -> Module:
    """Loads source, or the file that a path or a single line names, whose extension gives its language.

    For CUDA C++, `defines` maps macros to their values, and `include` is one or more folders of headers.
    """
    if defines is not None and not isinstance(defines, Mapping):
        raise ArgumentError(f"defines are a dict such as {{'TILE': 16}}, not {defines!r}")
    values = {name: int(value) if isinstance(value, bool) else value for name, value in (defines or {}).items()}
    folders = [include] if isinstance(include, str | os.PathLike) else include
    chosen = find_device(device)
    options = ModuleOptions(
        language=choice("the language", language, _LANGUAGES),
        fmad=fmad,
        include_directories=string_list([os.fsencode(folder) for folder in folders]),
        defines=string_list([name if value is None else f"{name}={value}" for name, value in values.items()]),
    )
    if isinstance(source, os.PathLike) or (isinstance(source, str) and not {"\n", ";", "{"} & set(source)):
        pointer = create(library.ptxl_module_load_file, chosen._handle, os.fsencode(source), options.reference)
    else:
        text = encode(source)
        pointer = create(library.ptxl_module_load, chosen._handle, text, len(text), options.reference)
    return Module(chosen, pointer)
