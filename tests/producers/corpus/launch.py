"""One launch of a kernel, with all that is needed to repeat it.

Its file holds the fields in order. A number is 64 bits, little-endian; bytes and lists follow their length.
"""

import io
import struct
from dataclasses import dataclass


@dataclass
class Launch:
    name: str
    ptx: bytes
    grid: tuple
    block: tuple
    shared: int
    parameters: list  # The bytes of each.
    buffers: list  # The address that each had, and its bytes.

    @staticmethod
    def read(path):
        file = io.BytesIO(path.read_bytes())

        def number():
            return struct.unpack("<Q", file.read(8))[0]

        def block():
            return file.read(number())

        name, ptx, shape = block().decode(), block(), tuple(number() for _ in range(7))
        parameters = [block() for _ in range(number())]
        return Launch(
            name, ptx, shape[:3], shape[3:6], shape[6], parameters, [(number(), block()) for _ in range(number())]
        )

    def write(self, path):
        fields = [self.name.encode(), self.ptx, *self.grid, *self.block, self.shared]
        fields += [len(self.parameters), *self.parameters, len(self.buffers)]
        fields += [field for buffer in self.buffers for field in buffer]
        path.write_bytes(
            b"".join(struct.pack("<Q", x) if isinstance(x, int) else struct.pack("<Q", len(x)) + x for x in fields)
        )
