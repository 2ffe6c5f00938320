"""The limits of the cpu engine."""

from .case import Case, ptx

# Each block's first thread waits until those of all the blocks have come.
GRID_BARRIER = ptx(
    """.reg .u32 n, come; mov.u32 n, %tid.x; setp.ne.u32 p, n, 0; @p bra MEET;
    mov.u32 n, %nctaid.x; red.global.add.u32 [count], 1;
    WAIT: ld.volatile.global.u32 come, [count]; setp.lt.u32 p, come, n; @p bra WAIT;
    MEET: bar.sync 0;""",
    ".global .u32 count;",
)


def on_cpu(options: str = "") -> str:
    return f"run source.ptx out:u32:1 --engine cpu {options}"


def waiting(name: str, most: int, threads: int) -> Case:
    def command(blocks: int) -> str:
        return on_cpu(f"--grid {blocks} --block {threads} --timeout {25 if blocks <= most else 3}")

    return Case(name, most, lambda n: GRID_BARRIER, "time", heavy=True, command=command)


CASES = [
    Case(
        "cpu's stack",
        512 << 10,
        lambda n: ptx(f".local .b8 x[{n}]; st.local.u8 [x + {n - 1}], v; ld.local.u8 v, [x + {n - 1}];"),
        "512 KiB",
        command=lambda n: on_cpu(),
    ),
    waiting("blocks that wait for each other", 4224, 32),
    waiting("blocks of 32 warps that wait for each other", 8448 // 32, 1024),
]
