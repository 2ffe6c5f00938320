"""The package's ctypes declarations, against the record that the C compiler makes of the headers."""

import re
import unittest
from pathlib import Path

from ptxlab import _library

FROZEN = (Path(__file__).resolve().parents[1] / "api/frozen.txt").read_text()
C_NAMES = {"timeout": "timeout_seconds"}
LETTERS = {"void": "-", "size_t": "z", "uint64_t": "a", "double": "d", "ptxl_stream": "p"}


def kind_of(c_type):
    """As in _SIGNATURES, but that every pointer is "p" and every 32-bit word "i"."""
    return "p" if "*" in c_type else LETTERS.get(c_type.strip(), "i")


class Binding(unittest.TestCase):
    def test_fields_are_where_the_headers_put_them(self):
        kinds = {name: kind for name, kind in vars(_library).items() if hasattr(kind, "_fields_")}
        self.assertIn("ContextOptions", kinds)
        for name, kind in kinds.items():
            structure = "ptxl" + re.sub("[A-Z]", r"_\g<0>", name).lower()
            for field, _ in kind._fields_:
                line = rf"^field {structure} {getattr(kind, field).offset} .*\b{C_NAMES.get(field, field)}\b"
                self.assertTrue(re.search(line, FROZEN, re.M), f"{name}.{field}")

    def test_functions_take_what_the_headers_say(self):
        for name, letters in zip(_library._SIGNATURES[::2], _library._SIGNATURES[1::2], strict=True):
            result, parameters = re.search(rf"^function (.*)\bptxl_{name}\((.*)\)$", FROZEN, re.M).groups()
            types = [result] if parameters == "void" else [result, *parameters.split(",")]
            self.assertEqual(letters.replace("s", "p").replace("u", "i"), "".join(map(kind_of, types)), name)


if __name__ == "__main__":
    unittest.main()
