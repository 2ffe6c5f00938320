"""Data files: wrong ones are named, and no failure costs the user a file."""

import os
import resource
import stat

from support import COPY, FAILED, SAXPY, SAXPY_ARGUMENTS, SAXPY_RESULT, SPIN, USAGE, Case, module, npy


class Inputs(Case):
    def test_bad_inputs(self):
        self.write("folder/file", b"")
        for name, phrase in [
            ("absent.npy", "No such file"),
            ("folder", "directory"),
            (self.write("text.npy", "1,2,3\n4,5,6\n"), "not in .npy format"),
            (self.write("archive.npy", b"PK\3\4" + bytes(40)), ".npz"),
            (self.write("short.npy", npy("<f4", (4,), bytes(15))), "cut short"),
        ]:
            with self.subTest(name):
                self.assert_says(self.launch(COPY, 1, f"in:{name}", "out:u8:1", status=FAILED), name, phrase)

    def test_text_is_raw_bytes_and_says_so(self):
        result = self.launch(COPY, 1, "in:" + self.write("table.csv", "1,2\n"), "out:u8:1")
        self.assertEqual(result.stdout, f"{ord('1')}\n")
        self.assertIn("raw bytes", result.stderr)

    def test_pipes(self):
        self.assertEqual(self.launch(COPY, 2, "in:/dev/stdin", "out:u8:2", input="AB").stdout, "65\n66\n")
        self.assertEqual(self.launch("-", *SAXPY_ARGUMENTS, input=SAXPY.read_text()).stdout.split(), SAXPY_RESULT)

    def test_names_are_only_text(self):
        name = "a b;$(touch x) '%s\" é\udcff*"
        self.write(f"{name}.ptx", COPY)
        self.launch(f"{name}.ptx", 2, "in:" + self.write(name, "ok"), f"out:u8:2:{name}.out")
        self.assertEqual(self.read(f"{name}.out"), b"ok")
        self.assertEqual(len(os.listdir(self.folder)), 3)


class Outputs(Case):
    def save(self, path, **options):
        return self.launch(COPY, 2, "list:u8:111,107", f"out:u8:2:{path}", **options)

    def test_bad_outputs_are_found_before_the_kernel_runs(self):
        (self.folder / "loop").symlink_to("loop")
        for path, phrase in [
            ("absent/result.npy", "folder does not exist"),
            (".", "directory"),
            ("loop", "symbolic links"),
            ("x" * 5000, "too long"),
        ]:
            with self.subTest(phrase):
                self.assert_says(self.launch(SPIN, f"out:u32:1:{path}", status=FAILED), path, phrase)
        self.assert_says(self.launch(SPIN, "out:u32:1", "--stats", "absent/s.json", status=FAILED), "absent/s.json")

    def test_outputs_that_would_destroy_something(self):
        self.assert_says(self.save("./kernel.ptx", status=USAGE), "source file")
        self.assert_says(self.launch(COPY, 1, "out:u8:1:same", "out:u8:1:./same", status=USAGE), "two outputs")

    def test_failures_leave_the_old_file_whole(self):
        def limit_file_size():
            resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

        self.write("old", "precious")
        self.launch(module(".param .u64 p", "trap;"), "out:u8:1:old", status=FAILED)
        result = self.launch(COPY, 0, "out:u8:999:old", "out:u8:1:other", status=FAILED, preexec_fn=limit_file_size)
        self.assert_says(result, "old: error: cannot write")
        self.assertEqual(self.read("old"), b"precious")
        self.assertEqual(sorted(os.listdir(self.folder)), ["kernel.ptx", "old", "other"])

    def test_links_and_permissions_survive(self):
        (self.folder / self.write("data/real", "old")).chmod(0o600)
        (self.folder / "link").symlink_to("data/real")
        self.save("link")
        self.assertTrue((self.folder / "link").is_symlink())
        self.assertEqual(self.read("data/real"), b"ok")
        self.assertEqual(stat.S_IMODE((self.folder / "data/real").stat().st_mode), 0o600)
        self.save("new", umask=0o027)
        self.assertEqual(stat.S_IMODE((self.folder / "new").stat().st_mode), 0o640)

    def test_standard_output(self):
        self.assertEqual(self.launch(COPY, 1, "out:u8:1", "out:u8:1:/dev/stdout").stdout, "0\n\0")
        with open(self.folder / self.write("log", "before "), "a") as log:
            self.save("/dev/stdout", stdout=log)
        self.assertEqual(self.read("log"), b"before ok")

    def test_named_pipe(self):
        os.mkfifo(self.folder / "pipe")
        reader = os.open(self.folder / "pipe", os.O_RDONLY | os.O_NONBLOCK)
        self.addCleanup(os.close, reader)
        self.save("pipe")
        self.assertEqual(os.read(reader, 9), b"ok")

    def test_a_full_disk_is_a_failure(self):
        with open("/dev/full", "w") as full:
            result = self.launch(SAXPY, *SAXPY_ARGUMENTS, stdout=full, status=FAILED)
        self.assert_says(result, "standard output", "No space")
