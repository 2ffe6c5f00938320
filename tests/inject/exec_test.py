import re
import sys

from injection import FILL_INT, FILL_SHORT, FIRST, SECOND, InjectionCase, compiled, ptx, sass
from support import FAILED, USAGE

FATBIN = ("-fatbin", "-arch=sm_90", "-Xfatbin=-compress-all")
CUBIN = ("-cubin", "-arch=sm_90")
PTX = ("-ptx", "-arch=sm_90")
NAMES = ["first", "n.fill_int", "n.fill_short", "second"]


class ExecCase(InjectionCase):
    def listing(self, folder="k"):
        return sorted(path.name for path in (self.folder / folder).iterdir())

    def dump(self, flags):
        self.write("image", compiled(*flags))
        return self.exec("--dump k", "linked", "data", "image", "first")

    def override(self, *steps, how=("linked", "data"), status=0):
        return self.exec("--override k", *how, "image", *steps, status=status)


class DumpAndOverride(ExecCase):
    def test_every_way_of_loading_is_seen(self):
        result = self.dump(FATBIN)
        self.assertEqual((result.stdout, result.stderr), (FIRST + "\n", "ptxlab: saved 4 kernels in k\n"))
        self.assertEqual(self.listing(), [name + ".ptx" for name in NAMES])
        self.assertIn("no dump has been edited", self.override("first").stderr)
        text, count = re.subn(r"(mul.lo.s32.*), 3;", r"\1, 10;", self.read("k/first.ptx").decode())
        self.assertEqual(count, 1)
        self.write("k/first.ptx", text)
        ways = [(finding, "data") for finding in ("dlsym", "address")] + [("address", "library"), ("dlsym", "library")]
        for how in ways + [("linked", loading) for loading in ("options", "file", "fatbin", "wrapper", "threads")]:
            result = self.override("bias=0", "first", "second", how=how)
            self.assertEqual(set(result.stdout.splitlines()), {"1 12 23 34", "7 10 13 16"}, how)
            self.assertEqual(result.stderr, "ptxlab: k/first.ptx took the place of first\n")
        # A second dump leaves the edit alone.
        self.assertIn("left 4 that were there", self.dump(FATBIN).stderr)
        self.assertEqual(self.read("k/first.ptx").decode(), text)

    def test_machine_code_is_dumped_as_sass_and_takes_either_kind_of_override(self):
        self.dump(CUBIN)
        self.assertEqual(self.listing(), [name + ".sass" for name in NAMES])
        self.write(
            "k/n.fill_int.sass",
            re.sub(r"(    STG.*(R\d+) .*)", r"MOV \2, 0x7 {stall=9};\n\1", self.read("k/n.fill_int.sass").decode()),
        )
        (self.folder / "k/second.sass").unlink()
        self.write("k/second.ptx", ptx("ld.global.u32 x, [bias];", before=".global .u32 bias = 5;"))
        result = self.override(FILL_INT, FILL_SHORT, "first", "second")
        self.assertEqual(result.stdout.splitlines(), ["7 7 7 7", "1000 1000 1000 1000", FIRST, "100 100 100 100"])
        self.assertEqual(re.findall("warning: (.*) is the program's variable, and keeps", result.stderr), ["bias"])

    def test_ptx_takes_machine_code_and_hand_written_files_in_a_child(self):
        self.write("image", compiled(*PTX))
        self.write("k/first.sass", sass("MOV R4, R0;"))
        self.write("k/n::fill<short>.ptx", ptx("mov.u32 x, 5;").encode("utf-16"))
        self.write("k/any.ptx", ptx("mov.u32 x, 6;", name=FILL_INT))
        command = [str(self.host), "address", "data", "image", "first", FILL_SHORT, FILL_INT, "second"]
        self.environment["ASAN_OPTIONS"] += ":detect_leaks=0"
        result = self.ptxlab(
            "exec", "--override", "k", sys.executable, "-c", f"import subprocess; subprocess.run({command})"
        )
        self.assertEqual(result.stdout.splitlines(), ["0 1 2 3", "5 5 5 5", "6 6 6 6", SECOND])

    def test_the_programs_threads_keep_their_stacks(self):
        script = """import ctypes, os
libc, attributes, thread = ctypes.CDLL(None), (ctypes.c_long * 16)(), ctypes.c_void_p()
libc.pthread_attr_init(attributes)
libc.pthread_attr_setstacksize(attributes, ctypes.c_size_t(2 * os.sysconf("SC_THREAD_STACK_MIN")))
print(libc.pthread_create(ctypes.byref(thread), attributes, libc.getpid, None) or libc.pthread_join(thread, None))"""
        self.environment["ASAN_OPTIONS"] += ":detect_leaks=0"
        self.assertEqual(self.ptxlab("exec", "--dump", "k", sys.executable, "-c", script).stdout, "0\n")

    def test_the_ptx_that_line_information_keeps_is_used(self):
        self.dump((*CUBIN, "-lineinfo"))
        self.edit("k/n.fill_int.ptx", "2000", "9")
        self.assertEqual(self.override(FILL_INT, "first").stdout.splitlines(), ["9 9 9 9", FIRST])

    def test_kernels_of_one_name_are_told_apart(self):
        for value in (1, 2):
            self.write(f"{value}.ptx", ptx(f"mov.u32 x, {value};"))
            self.exec("--dump k", "linked", "data", f"{value}.ptx", "mine")
        self.assertRegex(" ".join(self.listing()), r"^mine-[0-9a-f]{8}\.ptx mine\.ptx$")
        self.edit("k/mine.ptx", "x, 1;", "x, 9;")
        self.assertEqual(self.exec("--override k", "linked", "data", "1.ptx", "mine").stdout, "9 9 9 9\n")
        result = self.exec("--override k", "linked", "data", "2.ptx", "mine")
        self.assertEqual(result.stdout, "2 2 2 2\n")
        self.assertIn("k/mine.ptx matched no kernel: the program's kernel of that name is not the one", result.stderr)

    def test_a_dump_saved_with_other_line_endings_is_unedited(self):
        self.dump(PTX)
        self.write("k/first.ptx", b"\xef\xbb\xbf" + self.read("k/first.ptx").replace(b"\n", b"\r\n"))
        self.assertIn("no dump has been edited", self.override("first").stderr)

    def test_names_stay_inside_the_folder(self):
        self.write("k.sass", sass("MOV R4, R0;", name="abcdefgh"))
        self.ptxlab("asm", "k.sass", "-o", "k.cubin")
        self.write("image", self.read("k.cubin").replace(b"abcdefgh", b"../../ab"))
        self.write("long.ptx", ptx("mov.u32 x, 1;", name="$" + "x" * 400))
        self.assertIn("did not save ab", self.exec("--dump deep/k", "linked", "data", "image").stderr)
        self.exec("--dump deep/k", "linked", "data", "long.ptx")
        self.assertEqual(self.listing("deep/k"), ["x" * 120 + ".ptx"])
        self.assertEqual(self.listing("."), ["deep", "image", "k.cubin", "k.sass", "long.ptx"])


class BadInput(ExecCase):
    def setUp(self):
        super().setUp()
        self.write("image", compiled(*FATBIN))

    def test_a_broken_override_stops_the_program(self):
        for name, text, phrase in (
            ("first.ptx", ptx("mov.u32 x, z;"), "k/first.ptx:7:12: error"),
            ("first.ptx", "", "k/first.ptx"),
            ("first.ptx", "// ptxlab dump 2: first\n" + ptx(""), "another version of ptxlab made this dump"),
            ("first.sass", sass("MOVE R4, R0;"), "k/first.sass:6:"),
            ("first.cubin", "text", "k/first.cubin: error"),
            (
                "first.ptx",
                ptx("", parameters=".param .u64 out, .param .u32 n"),
                "the original has 1 and the replacement 2",
            ),
            ("first.ptx", ptx("", target="sm_100").replace("8.0", "8.7"), "the GPU is sm_90"),
            ("first.ptx", ptx("ld.u32 x, [bias];", before=".global .u64 bias;"), "declares bias differently"),
            ("first.ptx", ptx("prefetch.tensormap.wrong [to];", target="sm_90"), "k/first.ptx:7:"),
            ("fill.ptx", ptx(""), "could be any of 2 kernels"),
        ):
            self.write(f"k/{name}", text)
            self.assert_says(self.override("second", status=FAILED), phrase)
            (self.folder / "k" / name).unlink()

    def test_a_failure_in_a_child_counts(self):
        self.write("k/first.ptx", ptx("mov.u32 x, 1;"))
        self.write("k/first.sass", sass("MOV R4, R0;"))
        self.environment["ASAN_OPTIONS"] += ":detect_leaks=0"
        result = self.ptxlab(
            "exec", "--override=k", "sh", "-c", '"$0" linked data image first; true', self.host, status=FAILED
        )
        self.assert_says(result, "overridden by k/first.ptx as well")

    def test_files_that_match_nothing_get_a_warning(self):
        self.write("k/frist.ptx", ptx("mov.u32 x, 1;"))
        self.write("k/notes.txt", "")
        result = self.override("first")
        self.assertEqual(result.stdout, FIRST + "\n")
        self.assertIn("warning: k/frist.ptx matched no kernel", result.stderr)
        self.assertIn("warning: k/notes.txt is passed over", result.stderr)

    def test_the_programs_status_and_arguments_are_its_own(self):
        self.environment["ASAN_OPTIONS"] += ":detect_leaks=0"
        result = self.ptxlab("exec", "--quick", "sh", "-c", 'echo "$0"; exit 7', "--help $(x)", status=7)
        self.assertEqual(result.stdout, "--help $(x)\n")
        self.assertIn("not seen to load any GPU code", result.stderr)
        self.assertIn("signal 9", self.ptxlab("exec", "--quick", "sh", "-c", "kill -9 $$", status=137).stderr)
        self.assert_says(self.ptxlab("exec", "--quick", "./absent", status=127), "cannot run ./absent")
        self.assert_says(self.ptxlab("exec", "--override", "absent", "true", status=FAILED), "absent: error")
        self.assert_says(self.ptxlab("exec", "--dump", "image", "true", status=FAILED), "Not a directory")
        self.assert_says(self.ptxlab("exec", "true", status=USAGE), "nothing to do")
        self.assert_says(self.ptxlab("exec", "--quick", status=USAGE), "no program")
