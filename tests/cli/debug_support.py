"""Feeds commands to `ptxlab debug`, and picks values out of its answers."""

import re

from support import ROOT, Case

BLOCK_SUM = ROOT / "examples/block_sum.ptx"
COLLATZ = ROOT / "examples/collatz.ptx"
TRANSPOSE = ROOT / "examples/transpose.ptx"


def line_of(source, phrase):
    text = source if isinstance(source, str) else source.read_text()
    return next(number for number, line in enumerate(text.splitlines(), 1) if phrase in line)


def printed(answer):
    """The values that `print` gave."""
    return re.findall(r"^(?!Old|New|Break|Watch|=>|  ).* = (.*)$", answer, re.MULTILINE)


def stops(answer):
    """The lines at which the debugger stood."""
    return [int(line) for line in re.findall(r"^=> (\d+)", answer, re.MULTILINE)]


class DebugCase(Case):
    def session(self, source, arguments, commands, **options):
        path = self.write("kernel.ptx", source) if "\n" in str(source) else source
        engine = options.pop("engine", self.engine)
        script = commands.replace("; ", "\n")
        return self.ptxlab("debug", "--engine", engine, path, *arguments, input=script, **options)

    def debug(self, source, arguments, commands, **options):
        return self.session(source, arguments, commands, **options).stdout
