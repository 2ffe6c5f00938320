"""The studio's server, with no browser: what it refuses, its files, and its workers."""

import http.client
import json
import os
import socket
import stat
import struct
import threading
from pathlib import Path

from studio_support import StudioCase
from support import FAILED, ROOT, SAXPY, SAXPY_ARGUMENTS, SPIN, USAGE, module

FORBIDDEN, CONFLICT, TOO_LARGE = 403, 409, 413
LOOPBACK_LISTENER = "0100007F:{:04X} 00000000:0000 0A"


class Refusals(StudioCase):
    def setUp(self):
        super().setUp()
        self.secret = self.folder.parent / "secret.ptx"
        self.secret.write_text("private words")
        self.write("own.ptx", "own words")
        self.start()

    def test_it_listens_on_loopback_only(self):
        listeners = [
            line for line in Path("/proc/net/tcp").read_text().splitlines() if f":{self.port:04X} 0000" in line
        ]
        self.assertEqual([LOOPBACK_LISTENER.format(self.port) in line for line in listeners], [True])

    def test_every_request_needs_the_token(self):
        for token in None, "", self.token[:-1], self.token + "0", "0" * len(self.token):
            for method, path in ("GET", "/"), ("GET", "/main.js"), ("GET", "/api/file"), ("POST", "/api/stop"):
                response = self.request(method, path, token=token, worker="run")
                self.assertEqual(response.status, FORBIDDEN)
                self.assertNotIn(self.token.encode(), response.body)
        self.assertEqual(self.request("GET", f"/{self.token}/main.js", token=None).status, 200)

    def test_host_and_origin(self):
        own = f"127.0.0.1:{self.port}"
        cases = [
            ({"Host": "localhost:9999", "Origin": "http://localhost:9999"}, 200),
            ({"Origin": f"http://{own}"}, 200),
            ({"Host": "studio.example"}, FORBIDDEN),
            ({"Host": "localhost.example:80"}, FORBIDDEN),
            ({"Origin": "http://studio.example"}, FORBIDDEN),
            ({"Origin": "http://127.0.0.1:1"}, FORBIDDEN),
            ({"Origin": "null"}, FORBIDDEN),
        ]
        for headers, status in cases:
            self.assertEqual(self.request("GET", "/api/session", headers=headers).status, status, headers)

    def test_sizes_are_bounded(self):
        self.assertEqual(self.request("POST", "/api/work", headers={"Content-Length": str(1 << 30)}).status, TOO_LARGE)
        self.assertEqual(self.request("POST", "/api/work", headers={"Transfer-Encoding": "chunked"}).status, 411)
        os.truncate(self.folder / "own.ptx", 65 << 20)
        self.assertEqual(self.request("GET", "/api/file", path="own.ptx").status, TOO_LARGE)

    def test_files_outside_the_folder(self):
        (self.folder / "link.ptx").symlink_to(self.secret)
        (self.folder / "up").symlink_to(self.folder.parent)
        (self.folder / "dangling.ptx").symlink_to(self.folder.parent / "new.ptx")
        (self.folder.parent / "work2").mkdir()
        os.mkfifo(self.folder / "pipe.ptx")
        outside = "../secret.ptx", self.secret, "link.ptx", "up/secret.ptx", "up/new.ptx", "dangling.ptx", "../work2/x"
        for path in *outside, "pipe.ptx":
            for method, name in ("GET", "file"), ("GET", "stamp"), ("GET", "folder"), ("PUT", "file"):
                response = self.request(method, f"/api/{name}", b"", path=path, stamp="none")
                self.assertEqual(response.status, FORBIDDEN, (method, name, path))
            for argument in f"in:{path}", f"out:u32:1:{path}", f"inout:own.ptx:{path}", f"paged:{path}":
                answer = self.run_kernel(module(".param .u64 a", "ret;"), argument)
                self.assertRegex(answer.errors, "where the studio was started|not a regular file")
        self.assertEqual(self.secret.read_text(), "private words")
        self.assertFalse((self.folder.parent / "new.ptx").exists())

    def test_a_header_outside_the_folder_is_not_quoted(self):
        answer = self.work("check", {"name": "k.cu", "language": "cuda"}, '#include "../secret.ptx"\n')
        self.assertTrue(answer.reply["problems"])
        self.assertNotRegex(json.dumps(answer.reply["problems"]), "private|words")

    def test_the_page_cannot_name_programs_or_compiler_options(self):
        for option in "--ptxas-option=-o", "--stats=../x", "-I..":
            self.assertRegex(self.run_kernel(module("", "ret;"), option).errors, "takes no|unknown option")

    def test_the_command_line(self):
        self.assert_says(self.ptxlab("studio", "../secret.ptx", status=FAILED), "where the studio was started")
        self.assert_says(self.ptxlab("studio", "--port", self.port, status=FAILED), "in use")
        self.assert_says(self.ptxlab("studio", "--port", 70000, status=USAGE), "--port takes")


class Files(StudioCase):
    def save(self, path, contents, stamp):
        return self.request("PUT", "/api/file", contents, path=path, stamp=stamp)

    def test_a_save_replaces_only_the_version_that_was_read(self):
        path = self.folder / self.write("a folder/ü.ptx", "first")
        path.chmod(0o640)
        self.start()
        stamp = self.request("GET", "/api/file", path="a folder/ü.ptx").getheader("X-Stamp")
        with path.open() as reader:
            self.assertEqual(self.save("a folder/ü.ptx", b"second", stamp).status, 200)
            self.assertEqual(reader.read(), "first")
        self.assertEqual(self.save("a folder/ü.ptx", b"third", stamp).status, CONFLICT)
        self.assertEqual((path.read_text(), stat.S_IMODE(path.stat().st_mode)), ("second", 0o640))
        self.assertEqual(list(path.parent.iterdir()), [path])

    def test_the_largest_file(self):
        self.start()
        largest = b"x" * (64 << 20)
        self.assertEqual(self.save("a.ptx", largest + b"x", "none").status, TOO_LARGE)
        self.assertEqual(self.save("a.ptx", largest, "none").status, 200)
        self.assertTrue(self.request("GET", "/api/file", path="a.ptx").body == largest)
        os.truncate(self.folder / "a.ptx", len(largest) + 1)
        self.assertEqual(self.request("GET", "/api/file", path="a.ptx").status, TOO_LARGE)

    def test_a_save_that_is_cut_short_changes_nothing(self):
        self.start()
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        self.addCleanup(connection.close)
        connection.request("PUT", f"/{self.token}/api/file?path=a.ptx&stamp=none", b"half", {"Content-Length": "8"})
        connection.sock.shutdown(socket.SHUT_WR)
        self.assertEqual(connection.getresponse().status, 400)
        self.assertEqual(list(self.folder.iterdir()), [])


class Workers(StudioCase):
    def setUp(self):
        super().setUp()
        self.start()

    def assert_runs(self):
        answer = self.run_kernel(SAXPY.read_text(), *SAXPY_ARGUMENTS)
        self.assertEqual(struct.unpack("4f", answer.payload), (1, 3.5, 6, 8.5))

    def test_a_fault_a_timeout_and_stop_leave_it_working(self):
        self.assertIn("out-of-bounds", self.run_kernel(SPIN, 0).reply["problems"][0]["message"])
        self.assertIn("timeout", self.run_kernel(SPIN, "out:u32:1", seconds=0.2).reply["failure"])
        self.assert_runs()
        answers = []
        spinner = threading.Thread(target=lambda: answers.append(self.run_kernel(SPIN, "out:u32:1")))
        spinner.start()
        while spinner.is_alive():
            self.assertEqual(self.work("check", {}, SPIN).reply["problems"], [])
            self.request("POST", "/api/stop", worker="run")
            spinner.join(0.1)
        self.assertTrue(answers[0].reply["stopped"])
        self.assert_runs()

    def test_one_page_cannot_move_the_session_of_another(self):
        self.work("debug", {"session": 1, "words": ["--engine", "cpu", "out:u32:1"]}, SPIN)
        self.assertNotIn("state", self.work("debug", {"session": 2, "commands": ["stepi"], "end": True}).reply)
        self.assertEqual(self.work("debug", {"session": 1, "commands": ["stepi"]}).reply["state"]["steps"], 1)

    def test_an_output_is_shown_up_to_16_mib(self):
        source = module(".param .u64 out", "ret;")
        for size in 16 << 20, (16 << 20) + 1:
            answer = self.run_kernel(source, f"out:u8:{size}")
            self.assertEqual((answer.reply["outputs"][0]["size"], len(answer.payload)), (size, 16 << 20))

    def test_malformed_jobs(self):
        for body in b"", b"{", b"[]\n", b'{"kind": "run", "words": [1, null]}\n', b'{"kind": "debug"}\n\xff':
            self.assertEqual(self.request("POST", "/api/work", body, worker="run", seconds=60).status, 200)
        self.assert_runs()

    def test_timing_launches_change_no_result_and_print_nothing(self):
        source = '#include <cstdio>\n__global__ void k(int *a) { printf("once\\n"); a[0] += 5; }'
        answer = self.work(
            "run", {"name": "k.cu", "language": "cuda", "words": ["--engine", "cpu", "list:s32:1"]}, source
        )
        self.assertEqual((answer.payload, answer.output), (struct.pack("i", 6), "once\n"))
        self.assertGreater(answer.reply["launches"], 1)

    def test_listings_name_the_source_lines(self):
        source = SAXPY.read_text()
        line = source[: source.index("fma.rn")].count("\n") + 1
        self.assertRegex(self.work("check", {}, source).payload.decode(), rf"\.loc 1 {line}\n.*FFMA")
        self.assertRegex(
            self.work("ptxas", {"architecture": "sm_90"}, source).payload.decode(), rf"\.loc 1 {line}\n.*FFMA"
        )
        self.assertRegex(
            self.work("ptxas", {"architecture": "sm_80"}, source).payload.decode(), rf"line {line}\n.*FFMA"
        )

    def test_every_example_checks_and_debugs(self):
        for name, language in ("collatz.ptx", "ptx"), ("mandelbrot.cu", "cuda"), ("warp_sum.sass", "sass"):
            source = self.request("GET", f"/examples/{name}").body.decode()
            self.assertEqual(source, (ROOT / "examples" / name).read_text())
            job = {"name": name, "language": language}
            self.assertEqual(self.work("check", job, source).reply["problems"], [])
            words = ["--engine", "quick-cpu", *source.split(name)[1].split("\n")[0].split()]
            answer = self.work(
                "debug", job | {"words": words, "commands": ["stepi 5"], "memory": "param 0x210"}, source
            )
            self.assertEqual((answer.reply["state"]["steps"], answer.errors), (5, ""))
            self.assertTrue(answer.reply["memory"]["values"])
