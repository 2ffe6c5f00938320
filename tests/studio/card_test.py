"""The studio's Run and debugger on a GPU, through the requests that the page makes."""

import struct

from studio_support import StudioCase
from support import ROOT, SAXPY, SPIN, module

SLOW = module(
    "",
    "mov.u64 %d0, %globaltimer; add.u64 %d0, %d0, 2000000000;\n"
    "L: mov.u64 %d1, %globaltimer; setp.lt.u64 %p, %d1, %d0; @%p bra L;",
)
THREADS = 1 << 20
WORDS = ["--grid", THREADS // 256, "--block", 256, THREADS, 2, f"iota:f32:{THREADS}", f"iota:f32:{THREADS}"]
WORDS += [f"out:f32:{THREADS}"]


class OnTheCard(StudioCase):
    def setUp(self):
        super().setUp()
        self.start()

    def assert_runs(self, engine):
        answer = self.run_kernel(SAXPY.read_text(), *WORDS, engine=engine)
        self.assertTrue(answer.payload == struct.pack(f"{THREADS}f", *range(0, 3 * THREADS, 3)), answer.reply)
        self.assertGreater(answer.reply["seconds"], 0)

    def test_every_engine(self):
        machine = self.work("run", {"kind": "machine"}).reply
        self.assertTrue(machine["gpu"])
        for engine in ["interp", "native", "cpu"] + ["quick"] * (machine["sm"] == 90):
            self.assert_runs(engine)

    def test_a_fault_and_a_timeout_leave_the_next_run_a_sound_context(self):
        self.assertTrue(self.run_kernel(SPIN, 8).reply["problems"])
        self.assertIn("did not finish", self.run_kernel(SLOW, "--timeout", 0.1).reply["problems"][0]["message"])
        self.assert_runs("interp")

    def test_a_breakpoint(self):
        words = ["--engine", "interp", "--grid", "8192", "--block", "128", f"iota:f32:{THREADS}", "out:f32:8192"]
        job = {"words": words, "commands": ["break FOLD if %i == 1000000", "run"], "pinned": ["%sum"]}
        state = self.work("debug", job, (ROOT / "examples/block_sum.ptx").read_text()).reply["state"]
        self.assertEqual((state["onGpu"], state["block"], state["thread"]), (True, *divmod(1000000, 128)))
        self.assertEqual(state["rows"][0]["values"][state["thread"] % 32], "1000000")
