"""Brings the arrays of one call to a device: a GPU library's as they are, and the host's by copying."""

import importlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ._library import ArgumentError
from .devices import Buffer, Device, find_device

_MASKED = "a mask would be ignored; fill the array, and give those rows a weight of 0"


@dataclass
class View:
    """Strides count elements. The owner keeps the memory alive."""

    owner: Any
    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    @property
    def is_contiguous(self) -> bool:
        pairs = zip(self.shape, self.strides, _c_strides(self.shape), strict=True)
        return 0 in self.shape or all(extent == 1 or given == dense for extent, given, dense in pairs)


def _c_strides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(int(np.prod(shape[axis + 1 :], dtype=np.int64)) for axis in range(len(shape)))


def _library_of(array: Any) -> str:
    packages = {base.__module__.partition(".")[0] for base in type(array).__mro__}
    return next(iter(packages & {"torch", "cupy"}), "")


def is_on_gpu(array: Any) -> bool:
    """Other than in a Buffer."""
    if _library_of(array) == "torch":
        return bool(array.is_cuda)
    return not isinstance(array, Buffer) and hasattr(array, "__cuda_array_interface__")


def shape_of(array: Any) -> tuple[int, ...]:
    is_bare = not hasattr(array, "shape") and is_on_gpu(array)
    return tuple(array.__cuda_array_interface__["shape"] if is_bare else np.shape(array))


def element_type(array: Any) -> str:
    """Such as "float32"."""
    if _library_of(array) == "torch":
        return str(array.dtype).removeprefix("torch.")
    if isinstance(array, Buffer):
        return array.dtype.name
    return str(np.dtype(array.__cuda_array_interface__["typestr"] if is_on_gpu(array) else to_host(array).dtype).name)


def to_host(array: Any, dtype: DTypeLike | None = None) -> Any:
    """Converts, but refuses where that would lose more than rounding does."""
    if isinstance(array, np.ma.MaskedArray) and array.mask.any():
        raise ArgumentError(_MASKED)
    host = np.asarray(array.detach() if _library_of(array) == "torch" else array)
    if dtype is not None and host.dtype.kind not in "biuf":
        raise ArgumentError(f"real numbers are needed here, not an array of {host.dtype}")
    if dtype is not None and np.dtype(dtype) == np.uint32 and not _fits_words(host):
        raise ArgumentError(f"32-bit integers are needed here, and this array of {host.dtype} holds other numbers")
    return np.asarray(host, dtype)


def _fits_words(host: Any) -> bool:
    """Signed or not."""
    if host.size == 0 or (host.dtype.kind != "f" and host.itemsize <= 4):
        return True
    return bool(host.min() >= -(2**31) and host.max() < 2**32 and (host == np.trunc(host)).all())


def _view(array: Any) -> View:
    if isinstance(array, Buffer):
        return View(array, array.address, array.shape, _c_strides(array.shape))
    if _library_of(array) == "torch":
        return View(array, array.data_ptr(), tuple(array.shape), tuple(array.stride()))
    interface = array.__cuda_array_interface__
    shape, size = tuple(interface["shape"]), np.dtype(interface["typestr"]).itemsize
    strides = interface.get("strides")
    if interface.get("mask") is not None:
        raise ArgumentError(_MASKED)
    if strides and any(stride % size for stride in strides):
        raise ArgumentError("an array's strides must be multiples of its element's size")
    return View(array, interface["data"][0], shape, tuple(s // size for s in strides) if strides else _c_strides(shape))


class Space:
    """For NumPy's arrays, Buffers, and GPU arrays of libraries that are not known here. Results are NumPy's."""

    def __init__(self, device: Device, stream: int) -> None:
        self.device = device
        self.stream = stream

    def view(self, array: Any, dtype: DTypeLike | None = None, *, dense: bool = True) -> View:
        """With no `dtype`, a GPU array is never copied, since a kernel may write to it."""
        if isinstance(array, Buffer) and not self.device._reaches(array.device):
            raise ArgumentError(f"a buffer on {array.device} cannot be used on {self.device}")
        view = _view(self._convert(array, dtype, dense))
        if dense and not view.is_contiguous:
            raise ArgumentError("an array on a GPU must be contiguous here")
        return view

    def _convert(self, array: Any, dtype: DTypeLike | None, dense: bool) -> Any:
        if not isinstance(array, Buffer) and not is_on_gpu(array):
            return self.device.upload(to_host(array, dtype))
        held = array.dtype if isinstance(array, Buffer) else np.dtype(array.__cuda_array_interface__["typestr"])
        wanted = held if dtype is None else np.dtype(dtype)
        if held != wanted and not (held.kind in "iu" and wanted.kind in "iu" and held.itemsize == wanted.itemsize):
            raise ArgumentError(f"an array on the device must hold {wanted} here, not {held}")
        return array

    def stack(self, columns: list[Any], dtype: DTypeLike) -> Any:
        if any(map(is_on_gpu, columns)):
            raise ArgumentError("columns on a GPU must be CuPy's or PyTorch's; or give one array of [rows, variables]")
        return np.stack([to_host(column, dtype) for column in columns], axis=1)

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> View:
        return _view(Buffer(self.device, shape, dtype))

    def result(self, view: View) -> Any:
        return view.owner.numpy(self.stream)


class _LibrarySpace(Space):
    """The library allocates and converts, in its current stream, so nothing waits and results are its own arrays."""

    def _convert(self, array: Any, dtype: DTypeLike | None, dense: bool) -> Any:
        if dtype is None or isinstance(array, Buffer):
            return super()._convert(array, dtype, dense) if not is_on_gpu(array) else array
        return self._adopt(array if is_on_gpu(array) else to_host(array, dtype), np.dtype(dtype), dense)

    def _adopt(self, array: Any, dtype: np.dtype[Any], dense: bool) -> Any:
        raise NotImplementedError

    def result(self, view: View) -> Any:
        return view.owner


class _TorchSpace(_LibrarySpace):
    def __init__(self, device: Device, sample: Any) -> None:
        self._torch = importlib.import_module("torch")
        self._place = sample.device
        super().__init__(device, self._torch.cuda.current_stream(sample.device).cuda_stream)

    def _dtype(self, dtype: DTypeLike) -> Any:
        return getattr(self._torch, np.dtype(dtype).name.replace("uint", "int"))

    def _adopt(self, array: Any, dtype: np.dtype[Any], dense: bool) -> Any:
        tensor = self._torch.as_tensor(array, device=self._place).detach()
        if dtype.kind != "u" or tensor.is_floating_point() or tensor.element_size() != dtype.itemsize:
            tensor = tensor.to(self._dtype(dtype))
        return tensor.contiguous() if dense else tensor

    def stack(self, columns: list[Any], dtype: DTypeLike) -> Any:
        return self._torch.stack([self._adopt(column, np.dtype(dtype), False) for column in columns]).T

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> View:
        return _view(self._torch.empty(shape, dtype=self._dtype(dtype), device=self._place))


class _CupySpace(_LibrarySpace):
    def __init__(self, device: Device, sample: Any) -> None:
        self._cupy = importlib.import_module("cupy")
        self._place = sample.device
        with self._place:
            super().__init__(device, self._cupy.cuda.get_current_stream().ptr)

    def _adopt(self, array: Any, dtype: np.dtype[Any], dense: bool) -> Any:
        with self._place:
            return self._cupy.asarray(array, dtype, order="C" if dense else "K")

    def stack(self, columns: list[Any], dtype: DTypeLike) -> Any:
        with self._place:
            return self._cupy.stack([self._cupy.asarray(column, dtype) for column in columns]).T

    def empty(self, shape: tuple[int, ...], dtype: DTypeLike) -> View:
        with self._place:
            return _view(self._cupy.empty(shape, dtype))


def _ordinal(array: Any) -> int | None:
    library = _library_of(array)
    return array.device.index if library == "torch" else array.device.id if library == "cupy" else None


def choose_space(device: Device | str | None, arrays: list[Any]) -> Space:
    """The first array on a GPU settles the library and the stream, and the device if none is given."""
    on_gpu = [array for array in arrays if is_on_gpu(array)]
    ordinals = {ordinal for ordinal in map(_ordinal, on_gpu) if ordinal is not None}
    if device is None:
        held = (array.device for array in arrays if isinstance(array, Buffer))
        device = f"gpu:{min(ordinals)}" if ordinals else next(held, None)
    chosen = find_device(device)
    if not on_gpu:
        return Space(chosen, 0)
    if not chosen.is_gpu or ordinals - {chosen.ordinal}:
        raise ArgumentError(f"some of these arrays are on a GPU that is not {chosen}")
    space = {"torch": _TorchSpace, "cupy": _CupySpace}.get(_library_of(on_gpu[0]))
    if space:
        return space(chosen, on_gpu[0])
    return Space(chosen, on_gpu[0].__cuda_array_interface__.get("stream") or 0)
