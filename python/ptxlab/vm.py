"""A stack machine whose opcodes are your own PTX functions."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ._arrays import choose_space
from ._library import ArgumentError, Handle, VmOptions, VmRunOptions, call, choice, create, encode, library, string_list
from .batch import Tokens
from .devices import Device, find_device
from .programs import token

_BUILT_IN = ("end", "variable", "constant", "copy", "swap", "drop", "jump", "jump_if", "jump_unless")
_FIRST_FUNCTION = 16


class VirtualMachine:
    """Compiles the named `.func`s of a PTX module into the interpreter. A value is `bits` / 32 words of uint32."""

    def __init__(
        self, ptx: str | bytes, functions: Sequence[str], *, bits: int = 32, device: Device | str | None = None
    ) -> None:
        self.device = find_device(device)
        self.words = bits // 32
        self._names = [*_BUILT_IN, *[""] * (_FIRST_FUNCTION - len(_BUILT_IN)), *functions]
        source, options = encode(ptx), VmOptions(value_bits=bits or 1, functions=string_list(functions))
        pointer = create(library.ptxl_vm_create, self.device._handle, source, len(source), options.reference)
        self._handle = Handle(pointer, library.ptxl_vm_free, self.device._handle)

    def token(self, name: str, index: int = 0) -> int:
        """For one of the functions, or for an opcode that is built in, such as token("jump_if", 7)."""
        return choice("an opcode", name, self._names) | token("end", index)

    def run(self, programs: Tokens, data: Any, *, max_steps: int = 0, max_depth: int = 0) -> tuple[Any, Any]:
        """For data of [variables, rows, words], gives results of [programs, rows, words] and a `Fault` for each."""
        if min(max_steps, max_depth) < 0:
            raise ArgumentError("max_steps and max_depth cannot be negative")
        space = choose_space(self.device, [data, programs.tokens, programs.constants])
        table = space.view(data, np.uint32)
        if len(table.shape) != 3 or table.shape[2] != self.words:
            raise ArgumentError(f"the data is an array of [variables, rows, {self.words}], not of shape {table.shape}")
        arrays, _alive = programs._describe(space, np.uint32, self.words)
        shape = (arrays.programs, table.shape[1])
        output, faults = space.empty((*shape, self.words), np.uint32), space.empty(shape, np.uint32)
        options = VmRunOptions(
            rows=table.shape[1],
            variables=table.shape[0],
            max_steps=min(max_steps, 2**32 - 1),
            max_depth=min(max_depth, 2**32 - 1),
            data=table.address,
            output=output.address,
            faults=faults.address,
            stream=space.stream,
        )
        call(library.ptxl_vm_run, self._handle, arrays.reference, options.reference)
        return space.result(output), space.result(faults)
