"""libptxlab, through ctypes, which releases the GIL for every call."""

import ctypes
import os
from collections.abc import Sequence
from ctypes import c_char_p, c_double, c_int, c_int32, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path
from typing import Any

PREFIX = Path(__file__).parent / "prefix"
LIBRARY_PATH = os.environ.get("PTXLAB_LIBRARY") or str(PREFIX / "lib" / "libptxlab.so.0")
try:
    library = ctypes.CDLL(LIBRARY_PATH)
except OSError as error:
    raise ImportError(f"{error}; install ptxlab with pip, or set PTXLAB_LIBRARY to a build's libptxlab.so") from None

# A builder's values and labels are structures of one 32-bit word, which are passed as that word is.
_TYPES = {
    "-": None,
    "p": c_void_p,
    "s": c_char_p,
    "i": c_int32,
    "u": c_uint32,
    "a": c_uint64,
    "z": c_size_t,
    "d": c_double,
}
# The result, then the parameters.
_SIGNATURES = """
    version s  free -p  engine_name si  op_name si
    error_status ip  error_message sp  error_file sp  error_line up  error_column up  error_text sp  error_free -p
    context_create ippp  context_free -p  context_device ip  synchronize ippp
    memory_allocate ipzpp  memory_free -pa  memory_write ipapzpp  memory_read ippazpp
    module_load ipszppp  module_load_file ipsppp  module_free -p  module_kernel_count zp  module_kernel ppz
    module_find_kernel ipspp  compile ipippp  launch ippppp
    module_find_variable ipsppp  module_write_variable ipszpzpp  module_read_variable ipszpzpp
    kernel_name sp  kernel_parameter_count zp  kernel_parameter_name spz  kernel_parameter_type spz
    kernel_parameter_size zpz
    builder_create ippp  builder_free -p  builder_check ipp  builder_instruction_count zp  builder_print ipppp
    builder_load ippppp  value_type iu
    build_parameter upis  build_number upid  build_bits upia  build_place upiu  build_unary upiu  build_binary upiuu
    build_fma upuuu  build_select upuuu  build_convert upiu  build_reinterpret upiu  build_instruction upspz
    build_variable upu  build_assign -puu  build_shared upz  build_element upuuu  build_load upiui
    build_store -puiu  build_atomic_add upuiu  build_barrier -p
    build_if -pu  build_else -p  build_loop -p  build_break_if -pu  build_end -p  build_return -p
    programs_create ippp  programs_free -p  programs_add_formulas ipszsp  programs_add_tape ipszsp
    programs_add_constants ippzp  programs_add_tokens ippzip  programs_count zp  programs_tokens ppzp
    programs_variable spz  programs_constants ppp
    batch_create ipppp  batch_free -p  batch_set_programs ipppp  batch_set_tokens ippp  batch_set_constants ipzpzpp
    batch_evaluate ipppp
    vm_create ipszppp  vm_free -p  vm_run ipppp
""".split()  # noqa: SIM905

for _name, _letters in zip(_SIGNATURES[::2], _SIGNATURES[1::2], strict=True):
    _function = getattr(library, f"ptxl_{_name}")
    _function.restype, *_parameters = (_TYPES[letter] for letter in _letters)
    _function.argtypes = _parameters


class Error(Exception):
    """What the library reported. As text it is `file:line:column: error: message`, then that line and a caret."""

    def __init__(self, text: str, message: str = "", file: str = "", line: int = 0, column: int = 0) -> None:
        super().__init__(text)
        self.message = message or text
        self.file = file
        self.line = line
        self.column = column


class InputError(Error, ValueError):
    """The source, formula or tape is wrong."""


class ArgumentError(Error, ValueError):
    """An argument of the call is wrong."""


class NotFoundError(Error, LookupError):
    """There is no such kernel or function."""


class LimitError(Error, ValueError):
    """Something is past a stated limit."""


class DeclinedError(Error):
    """The engine cannot take this kernel. Nothing has run."""


class NoGpuError(Error):
    """A GPU is needed, and there is none."""


class FaultError(Error):
    """The kernel trapped, made a bad access or deadlocked."""


class TimedOutError(Error):
    """The launch ran past its timeout."""


_BY_STATUS = {
    1: InputError,
    2: ArgumentError,
    3: NotFoundError,
    4: LimitError,
    5: DeclinedError,
    6: NoGpuError,
    7: FaultError,
    8: TimedOutError,
}


def call(function: Any, *arguments: Any) -> None:
    """Calls a function whose last parameter receives an error, and raises that."""
    error = c_void_p()
    status = function(*arguments, ctypes.byref(error))
    if not status:
        return
    text, message, file = (
        part(error).decode(errors="replace")
        for part in (library.ptxl_error_text, library.ptxl_error_message, library.ptxl_error_file)
    )
    line, column = library.ptxl_error_line(error), library.ptxl_error_column(error)
    library.ptxl_error_free(error)
    raise _BY_STATUS.get(status, Error)(text if file else message, message, file, line, column)


def create(function: Any, *arguments: Any) -> c_void_p:
    """The same, for one that gives a handle just before its error."""
    handle = c_void_p()
    call(function, *arguments, ctypes.byref(handle))
    return handle


def take_bytes(function: Any, *arguments: Any) -> bytes:
    """The same, for one that gives memory to be freed, and its size."""
    memory, size = c_void_p(), c_size_t()
    call(function, *arguments, ctypes.byref(memory), ctypes.byref(size))
    contents = ctypes.string_at(memory, size.value)
    library.ptxl_free(memory)
    return contents


def encode(text: str | bytes) -> bytes:
    return text if isinstance(text, bytes) else text.encode(errors="surrogateescape")


def string_list(strings: Sequence[str | bytes]) -> Any:
    return (c_char_p * (len(strings) + 1))(*map(encode, strings), None)


def choice(what: str, name: str, names: Sequence[str]) -> int:
    if name not in names:
        raise ArgumentError(f"{what} is one of {', '.join(filter(None, names))}, not {name!r}")
    return names.index(name)


class Handle:
    """Owns something of the library's, and frees it before whatever that was made in."""

    def __init__(self, pointer: c_void_p, free: Any, *parents: object) -> None:
        self._as_parameter_ = pointer
        self._free = free
        # An extra reference that the cycle collector cannot see, so that it never finalises a parent first.
        self._parents = ctypes.py_object(parents)
        self._release = ctypes.pythonapi.Py_DecRef
        ctypes.pythonapi.Py_IncRef(self._parents)

    def __del__(self) -> None:
        self._free(self._as_parameter_)
        self._release(self._parents)

    def __reduce__(self) -> Any:
        raise TypeError("of ptxlab's objects, only Programs, Tokens and Device can be pickled or copied")


class Options(ctypes.Structure):
    """A structure that begins with its size. It may stop short of the header's, whose other fields are then 0."""

    def __init__(self, **fields: Any) -> None:
        super().__init__(ctypes.sizeof(self), **fields)

    @property
    def reference(self) -> Any:
        return ctypes.byref(self)


def _options(**fields: Any) -> type[Options]:
    return type("Options", (Options,), {"_fields_": [("size", c_size_t), *fields.items()]})


_LIST = ctypes.POINTER(c_char_p)
OutputCallback = ctypes.CFUNCTYPE(None, c_void_p, c_void_p, c_size_t)
ContextOptions = _options(
    device=c_int,
    gpu_ordinal=c_int,
    cache_directory=c_char_p,
    cache_limit_bytes=c_uint64,
    no_cache=c_int,
    no_background_compile=c_int,
    stop_compiles_on_exit=c_int,
    no_quick=c_int,
    notice=c_void_p,
    output=OutputCallback,
)
ModuleOptions = _options(
    name=c_char_p,
    language=c_int,
    fmad=c_int,
    max_registers=c_uint32,
    line_info=c_int,
    architecture=c_char_p,
    ptxas_options=_LIST,
    include_directories=_LIST,
    defines=_LIST,
)
LaunchOptions = _options(
    grid=c_uint32 * 3, block=c_uint32 * 3, shared_bytes=c_uint32, engine=c_int, stream=c_void_p, timeout=c_double
)
BuilderOptions = _options(fast_math=c_int, name=c_char_p)
BatchOptions = _options(type=c_int, fast_math=c_int, method=c_int)
TokenArrays = _options(
    tokens=c_uint64, programs=c_uint32, length=c_uint32, constants=c_uint64, constant_count=c_uint32, order=c_int
)
Evaluation = _options(
    rows=c_uint64,
    variables=c_uint32,
    loss=c_int,
    data=c_uint64,
    row_stride=c_int64,
    variable_stride=c_int64,
    target=c_uint64,
    weights=c_uint64,
    output=c_uint64,
    faults=c_uint64,
    stream=c_void_p,
)
VmOptions = _options(name=c_char_p, value_bits=c_uint32, functions=_LIST)
VmRunOptions = _options(
    rows=c_uint64,
    variables=c_uint32,
    max_steps=c_uint32,
    max_depth=c_uint32,
    data=c_uint64,
    output=c_uint64,
    faults=c_uint64,
    stream=c_void_p,
)

ENGINES: list[str] = [name.decode() for name in map(library.ptxl_engine_name, range(32)) if name]
OPERATORS = {name.decode(): op for op in range(256) if (name := library.ptxl_op_name(op))}
FIRST_UNARY, FIRST_BINARY = OPERATORS["neg"], OPERATORS["add"]


def operator(name: str) -> int:
    if name not in OPERATORS:
        raise ArgumentError(f"there is no operator {name!r}; there are {', '.join(OPERATORS)}")
    return OPERATORS[name]
