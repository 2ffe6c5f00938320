"""`channel` and `paged:` arguments: hand-written PTX, live messages and Ctrl-C."""

import os
import signal
import struct
import subprocess
import time

from support import FAILED, HEADER, ROOT, USAGE, Case, kernel

ECHO = ROOT / "examples/echo.ptx"

SIGNATURES = {
    "cancelled": (32, 64),
    "progress": (32, 64, 64, 64),
    "call": (32, 64, 32, 64, 32, 64, 32, 64),
    "submit": (32, 64, 32, 64, 32, 32, 64, 64),
    "wait": (32, 64, 64, 64, 64),
    "size": (64, 64),
    "read": (32, 64, 64, 64, 64, 64),
    "write": (32, 64, 64, 64, 64, 64),
    "pin": (32, 64, 64, 32, 64, 64),
    "unpin": (None, 64, 64),
    "prefetch": (None, 64, 64),
    "flush": (32, 64, 64),
}


def linked(body):
    """%d0 is the channel, %d1 the paged file, and %d2 points at 32 bytes of the thread's own."""
    text = HEADER
    for name, (result, *parameters) in SIGNATURES.items():
        if f"ptxl_{name}," in body:
            formals = ", ".join(f".param .b{bits} p{i}" for i, bits in enumerate(parameters))
            text += f".extern .func {f'(.param .b{result} r) ' if result else ''}ptxl_{name}({formals});\n"
    start = ".local .align 8 .b8 own[32]; ld.param.u64 %d0, [a]; ld.param.u64 %d1, [b]; cvta.local.u64 %d2, own;\n"
    return text + kernel(".param .u64 a, .param .u64 b", start + body)


# Each thread doubles every so many words.
DOUBLE = linked("""
    mov.u32 %r0, %tid.x; mul.wide.u32 %d3, %r0, 8; call (%d4), ptxl_size, (%d1);
    L: setp.ge.u64 %p, %d3, %d4; @%p ret;
    call ptxl_prefetch, (%d1, %d3);
    call (%r1), ptxl_read, (%d1, %d3, %d2, 8, -2);
    ld.u64 %d5, [%d2]; add.u64 %d5, %d5, %d5; st.u64 [%d2], %d5;
    call (%r1), ptxl_write, (%d1, %d3, %d2, 8, -2);
    add.u64 %d3, %d3, 256; bra L;""")

# Writes 7 under a pin, and says so.
WRITE_THEN = """
    call (%r1), ptxl_pin, (%d1, 0, 1, %d2, -2); ld.u64 %d3, [%d2]; st.u64 [%d3], 7; call ptxl_unpin, (%d1, %d2);
    {before} call (%r1), ptxl_progress, (%d0, 1, 2); {after}"""


def words(values):
    return struct.pack(f"<{len(values)}Q", *values)


class Live(Case):
    def start(self, *arguments):
        command = [self.program, "run", "--engine", self.engine, *map(str, arguments)]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        process = subprocess.Popen(
            command,
            cwd=self.folder,
            env=self.environment,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            **pipes,
        )
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def test_a_reply_comes_while_the_kernel_runs(self):
        process = self.start(ECHO, "channel", "--timeout", 60)
        for number, line in enumerate(["one", "100% %s"], 1):
            process.stdin.write(line + "\n")
            process.stdin.flush()
            self.assertEqual(process.stdout.readline(), f"{number}: {line}\n")
        _, errors = process.communicate(timeout=60)
        self.assertEqual(process.returncode, 0)
        if self.engine == "auto":
            self.assertIn("native", errors)

    def test_lines_as_they_are_saved(self):
        many = [f"line {i}" for i in range(200)] + ["", "x" * 1024, "é"]
        result = self.launch(ECHO, "channel", input="\ufeff" + "\r\n".join(many))
        self.assertEqual(result.stdout, "".join(f"{i}: {line}\n" for i, line in enumerate(many, 1)))
        result = self.launch(ECHO, "channel", input="x" * 5000, status=FAILED)
        self.assert_says(result, "line 1 of standard input is longer")
        with open(self.folder / self.write("wide", "a\nb\n".encode("utf-16"))) as wide:
            self.assert_says(self.launch(ECHO, "channel", stdin=wide, status=FAILED), "is UTF-16")
        folder = os.open(self.folder, os.O_RDONLY)
        self.addCleanup(os.close, folder)
        self.assert_says(self.launch(ECHO, "channel", stdin=folder, status=FAILED), "cannot read standard input")

    def test_a_file_is_changed_through_a_small_cache(self):
        self.write("a:b", words(range(1000)))
        result = self.launch(DOUBLE, "--block", 32, 0, "paged:a:b:rw", "--page-size", 512, "--page-cache", "2K")
        self.assertEqual(self.read("a:b"), words(range(0, 2000, 2)))
        self.assertRegex(result.stderr, r"a:b: \d+ hits, \d+ misses")

    def test_faults_in_paging(self):
        self.write("data", words([1, 2]))
        self.assert_says(self.launch(DOUBLE, 0, "paged:data", status=FAILED), "wrote to a read-only")
        self.assert_says(self.launch(DOUBLE, 0, "paged:none", status=FAILED), "cannot open none")
        self.assert_says(self.launch(DOUBLE, 0, "paged:.", status=USAGE), "not a regular file")
        self.assertEqual(self.read("data"), words([1, 2]))

    def test_a_written_file_has_no_other_writer(self):
        self.write("data", words([1, 2]))
        (self.folder / "link").symlink_to("data")
        for other, phrase in (("paged:link", "are one file"), ("out:u8:1:link", "would be lost")):
            self.assert_says(self.launch(DOUBLE, other, "paged:data:rw", status=USAGE), phrase)
        self.assert_says(self.launch(DOUBLE, 0, "paged:kernel.ptx:rw", status=USAGE), "its own source")
        self.launch(DOUBLE, "--block", 2, 0, "paged:data:rw", preexec_fn=lambda: os.close(2))
        self.assertEqual(self.read("data"), words([2, 4]))

    def test_calls_reach_the_host(self):
        body = """call (%r1), ptxl_submit, (%d0, 9, %d2, 8, 8, %d2, -2); call (%r1), ptxl_wait, (%d0, %d2, %d2, -2);
            call (%r2), ptxl_call, (%d0, 10, %d2, 8, %d2, 8, -2);"""
        result = self.launch(linked(body), "channel", 0, input="", status=FAILED)
        self.assert_says(result, "host function 9, which is not registered")

    def test_a_wrong_handle_is_reported(self):
        self.write("data", words([1]))
        self.assert_says(self.launch(ECHO, "paged:data", status=FAILED), "took a channel for a paged space")
        self.assert_says(
            self.launch(linked("call (%r1), ptxl_flush, (%d1, -2);"), 0, "channel", input="", status=FAILED),
            "took a channel for a paged space",
        )
        if self.engine == "cpu":
            self.assert_says(self.launch(ECHO, 0, status=FAILED), "null pointer", "this line is in ptxl_receive")

    def test_output_that_goes_nowhere_ends_the_kernel(self):
        process = self.start(ECHO, "channel", "--timeout", 60)
        process.stdout.close()
        process.stdin.write("one\n")
        process.stdin.flush()
        self.assertEqual(process.wait(timeout=30), -signal.SIGPIPE)
        with open("/dev/full", "w") as full:
            result = self.launch(ECHO, "channel", input="one\n", stdout=full, status=FAILED)
        self.assert_says(result, "No space left")

    def test_a_wrong_declaration_is_corrected(self):
        source = ECHO.read_text().replace(".param .b32 capacity", ".param .b64 capacity")
        self.assert_says(self.launch(source, "channel", status=FAILED), "kernel.ptx:6:", "ptxl_receive takes (.param")

    def test_an_old_target_is_raised(self):
        source = ECHO.read_text().replace("7.0", "4.3 /* .target */").replace("sm_75", "sm_52")
        self.assertEqual(self.launch(source, "channel", input="old").stdout, "1: old\n")

    def interrupt(self, before, after, number=signal.SIGINT, times=1):
        self.write("data", words([1, 2]))
        source = self.write("kernel.ptx", linked(WRITE_THEN.format(before=before, after=after)))
        process = self.start(source, "channel", "paged:data:rw", "--timeout", 20)
        while (line := process.stderr.readline()) != "ptxlab: progress: 1 of 2\n":
            self.assertTrue(line)
        process.send_signal(number)
        for _ in range(times - 1):
            time.sleep(0.02)  # Signals that are pending together count once.
            process.send_signal(number)
        _, errors = process.communicate(timeout=15)
        self.assertEqual(process.returncode, -number)
        self.assertEqual(self.read("data"), words([7, 2]))
        return errors

    def test_ctrl_c_cancels_and_flushes(self):
        loop = "L: call (%r1), ptxl_cancelled, (%d0); setp.eq.u32 %p, %r1, 0; @%p bra L;"
        self.assertIn("the kernel has ended", self.interrupt("", loop))

    def test_a_second_sigterm_does_not_cut_the_flush(self):
        loop = """L: call (%r1), ptxl_cancelled, (%d0); setp.eq.u32 %p, %r1, 0; @%p bra L;
            mov.u64 %d3, %globaltimer; add.u64 %d3, %d3, 300000000;
            LINGER: mov.u64 %d4, %globaltimer; setp.lt.u64 %p, %d4, %d3; @%p bra LINGER;"""
        self.assertIn("the kernel has ended", self.interrupt("", loop, signal.SIGTERM, times=2))

    def test_ctrl_c_ends_a_kernel_that_does_not_listen(self):
        loop = "L: ld.volatile.u32 %r1, [%d0]; setp.ne.u32 %p, %r1, 0; @%p bra L;"
        self.assertIn("did not end", self.interrupt("call (%r1), ptxl_flush, (%d1, -2);", loop))
