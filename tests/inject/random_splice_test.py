"""Random kernels, with blocks strewn among their statements, must give what the same kernels give in plain PTX."""

import os
import random
import re

from injection import InjectionCase

SEEDS = range(*map(int, os.environ.get("SPLICE_SEEDS", "0 8").split()))
BLOCKS_IN_A_KERNEL = 8

# A block, and PTX that does the same. %x, %y and %z are registers of 32 bits, 64 bits and one.
FORMS = [
    ("IADD3 %x0, %x0, %x1, RZ;", "add.u32 %x0, %x0, %x1;"),
    (".reg .b32 t; BREV t, %x1; IADD3 %x0, t, %x2, RZ;", ".reg .b32 t; brev.b32 t, %x1; add.u32 %x0, t, %x2;"),
    ("IMAD.WIDE.U32 %y, %x0, %x1, %y;", "mad.wide.u32 %y, %x0, %x1, %y;"),
    ("MOV %y.hi, %x0;", ".reg .b32 t; mov.b64 {t, _}, %y; mov.b64 %y, {t, %x0};"),
    ("ISETP.LT.U32.XOR %z0, PT, %x0, %x1, %z0;", "setp.lt.xor.u32 %z0, %x0, %x1, %z0;"),
    ("@%z0 POPC %x0, %x1; SEL %x2, %x0, %x2, %z1;", "@%z0 popc.b32 %x0, %x1; selp.b32 %x2, %x0, %x2, %z1;"),
    ("IADD3 %x0, %x0, %x1, RZ; IMAD %x1, %x0, %x1, %x1;", "add.u32 %x0, %x0, %x1; mad.lo.u32 %x1, %x0, %x1, %x1;"),
    ("LDG.E %x0, desc[UR4][%input.64+0x40];", "ld.global.u32 %x0, [%input+64];"),
]
MIX = (
    "{ .reg .b32 a, b; mov.b64 {a, b}, %y; @%z0 add.u32 a, a, %x1; mad.lo.u32 a, b, %x2, a;"
    " mad.lo.u32 %hash, %hash, 31, a; add.u32 %x1, %x0, %hash; }"
)


def versions(text, rng):
    """The kernel with blocks, and with their PTX. They work on registers of their own, which mix with its hash."""
    lines = text.splitlines()
    start = next(i for i, line in enumerate(lines) if line.startswith(".entry"))
    start = next(i for i in range(start, len(lines)) if "add.u32 %hash, %hash, %index;" in lines[i])
    lines[start] += " .reg .b32 %x<3>; .reg .b64 %y; .reg .pred %z<2>; mul.wide.u32 %y, %hash, %hash;"
    lines[start] += "".join(f" mul.lo.u32 %x{i}, %hash, {2 * i + 3};" for i in range(3))
    lines[start] += " setp.lt.u32 %z0, %x0, %x1; setp.lt.u32 %z1, %x1, %x2;"
    places = [i for i in range(start + 1, len(lines)) if re.match(r"\s+[a-z0-9.]+ %w\d+,.*;$", lines[i])]
    both = [list(lines), list(lines)]
    for place in rng.sample(places, min(len(places), BLOCKS_IN_A_KERNEL)):
        block, plain = rng.choice(FORMS)
        both[0][place] += f" sass {{ {block} }} {MIX}"
        both[1][place] += f" {{ {plain} }} {MIX}"
    return ["\n".join(version) for version in both]


class RandomSplice(InjectionCase):
    def test_spliced_kernels_agree_with_the_cpu_engine(self):
        self.write("extra", bytes(range(16)))
        for seed in SEEDS:
            with self.subTest(seed=seed):
                text = self.call(self.program.with_name("ptxlab-random"), "show", str(seed)).stdout
                shape = re.search(r"// (--grid (\d+) --block (\d+))", text)
                words = 16 * int(shape[2]) * int(shape[3])
                arguments = [*shape[1].split(), "rand:u32:4096", f"out:u32:{words}", "bytes:extra"]
                results = [
                    self.ptxlab("run", "--engine", engine, self.write(f"{engine}.ptx", version), *arguments).stdout
                    for engine, version in zip(("native", "cpu"), versions(text, random.Random(seed)), strict=True)
                ]
                self.assertTrue(results[0] == results[1])
