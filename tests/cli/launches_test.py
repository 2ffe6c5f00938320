"""Launch options, faults, and what is said about time."""

import contextlib
import json
import os
import pty
import time

from support import COUNT, FAILED, FIRST_BODY_LINE, HEADER, SAXPY, SPIN, USAGE, Case, kernel, module


class Launches(Case):
    def test_grid_and_block(self):
        self.assertEqual(self.values(COUNT, "out:u32:1"), ["1"])
        self.assertEqual(self.values(COUNT, "out:u32:1", "--grid", "2,3,5", "--block", "7,11"), ["2310"])

    def test_shared(self):
        body = """st.shared.u32 [tile+396], 7; ld.volatile.shared.u32 %r0, [tile+396];
            mov.u32 %r1, %dynamic_smem_size; ld.param.u64 %d0, [p]; st.v2.u32 [%d0], {%r0, %r1};"""
        source = HEADER + ".extern .shared .align 4 .b8 tile[];\n" + kernel(".param .u64 p", body)
        self.assertEqual(self.values(source, "out:u32:2", "--shared", 400), ["7", "400"])
        self.assertEqual(self.values(source, "out:u32:2", "--shared", "4K"), ["7", "4096"])
        self.assertEqual(self.values(COUNT, "out:u32:1", "--shared", 0), ["1"])

    def test_launches_too_large(self):
        for option, value, phrase in [
            ("--block", "2048", "1024"),
            ("--block", "32,32,2", "1024"),
            ("--grid", "1,65536", "65535"),
            ("--shared", "9999999", "shared"),
        ]:
            result = self.launch(COUNT, "out:u32:1", option, value, status=(FAILED, USAGE))
            self.assertIn(phrase, result.stderr.replace(",", ""))

    def test_repeat_and_stats(self):
        result = self.launch(COUNT, "out:u32:1", "--block", 3, "--repeat", 5, "--stats", "stats.json")
        self.assertEqual(result.stdout, "15\n")
        self.assertRegex(result.stderr, rf"engine {self.engine}, first result in .*\n.*5 launches")
        stats = json.loads(self.read("stats.json"))
        expected = {"format": 1, "kernel": "k", "engine": self.engine, "launches": 5, "block": [3, 1, 1]}
        self.assertEqual({key: stats[key] for key in expected}, expected)
        (stretch,) = stats["engines"]
        self.assertEqual((stretch["engine"], stretch["launches"]), (self.engine, 5))
        self.assertTrue(0 < stretch["fastest_seconds"] < stretch["seconds"])
        self.assertGreater(stats["first_result_seconds"], stats["load_seconds"] + stats["prepare_seconds"])

    def test_trap(self):
        result = self.launch(module(".param .u64 p", "trap;"), "out:u32:1", status=FAILED)
        self.assert_says(result, f"kernel.ptx:{FIRST_BODY_LINE}:" if self.engine == "cpu" else "error: ")

    def test_the_cpu_engine_places_a_bad_access(self):
        line = ["run", SAXPY, "--engine", "cpu", "--block", 4, 4, 1, "iota:f32:3", "iota:f32:4", "out:f32:4"]
        self.assert_says(self.ptxlab(*line, status=FAILED), "ld.f32 %x", "thread")

    def test_timeout_ends_the_process_with_no_progress_in_a_pipe(self):
        start = time.monotonic()
        result = self.launch(SPIN, "out:u32:1", "--timeout", 0.8, status=FAILED)
        self.assertLess(time.monotonic() - start, 30)
        self.assertRegex(result.stderr, r"\A[^\n]*error: .*0\.8")
        self.assertNotIn("\033", result.stderr)

    def test_progress_on_a_terminal(self):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        self.launch(SPIN, "out:u32:1", "--timeout", 1.5, stderr=terminal, status=FAILED)
        os.close(terminal)
        shown = b""
        with contextlib.suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
        self.assertRegex(shown, rb"\d\.\d s  running k\033\[K\r\033\[K[^\r]*error: ")
