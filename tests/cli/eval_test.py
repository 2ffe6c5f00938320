import csv
import struct
import zlib

from support import FAILED, ROOT, USAGE, Case, npy, parse_npy

SUMS = [["a + b"], ["3.75"], ["-1230.5"]]


def pixels(png):
    """The rows of an 8-bit grey picture, whose filters are none, left or up."""
    width, _, depth, colour = struct.unpack(">IIBB", png[16:26])
    assert png.startswith(b"\x89PNG") and (depth, colour) == (8, 0)
    raw, rows = zlib.decompressobj().decompress(png[png.index(b"IDAT") + 4 :]), [[0] * width]
    for start in range(0, len(raw), width + 1):
        row = []
        for column, byte in enumerate(raw[start + 1 : start + 1 + width]):
            row.append((byte + [0, row[-1] if row else 0, rows[-1][column]][raw[start]]) % 256)
        rows.append(row)
    return ["".join({0: ".", 255: "#"}[value] for value in row) for row in rows[1:]]


class Eval(Case):
    def evaluate(self, programs, table, *arguments, name="t.csv", **options):
        files = self.write("p.txt", programs), "--data", self.write(name, table)
        return self.ptxlab("eval", "--engine", self.engine, *files, *arguments, **options)

    def rows(self, *arguments, **options):
        return list(csv.reader(self.evaluate(*arguments, **options).stdout.splitlines()))

    def test_values_at_full_precision(self):
        self.assertEqual(
            self.rows("x / 3\n\n# comment\nsqrt(x)\n1 / (x + 1)\n", "x\n2\n-1\n"),
            [
                ["x / 3", "sqrt(x)", "1 / (x + 1)"],
                [repr(2 / 3), repr(2**0.5), repr(1 / 3)],
                [repr(-1 / 3), "nan", "inf"],
            ],
        )
        self.assertEqual(self.rows("x / 3", "x\n2\n", "--type", "f32")[1], ["0.6666667"])
        self.assertEqual(self.rows("x", "x,y\n"), [["x"]])

    def test_formulas_stay_text(self):
        self.assertEqual(self.rows("-x\n+x\n1/2\nmax(x, 2)", "x\n1")[0], ["'-x", "'+x", "'1/2", "max(x, 2)"])

    def test_ranking(self):
        table, programs = "x,y,w\n1,2,1\n2,5,3\n", "x\nlog(-x)\n2*x\n-x"
        self.assertEqual(
            self.rows(programs, table, "--target", "y"),
            [["rank", "mse", "program", "formula"], ["1", "0.5", "3", "2*x"], ["2", "5", "1", "x"]]
            + [["3", "29", "4", "'-x"], ["4", "nan", "2", "log(-x)"]],
        )
        self.assertEqual(self.rows(programs, table, "--target=y", "--loss=mae", "--weights=w")[1][1], "0.75")

    def test_the_example(self):
        files = ROOT / "examples/laws.txt", "--data", ROOT / "examples/planets.csv"
        self.assertIn("sqrt(distance**3)", self.ptxlab("eval", *files, "--target", "period").stdout.splitlines()[1])

    def test_tables_as_they_are_saved(self):
        for table in [
            "a,b\n1.5,2.25\n-1234.5,4",
            "\ufeffa,b\r\n1.5,2.25\r\n\r\n-1234.5,4\r\n,\r\n",
            "a\tb\n1.5\t2.25\n-1234.5\t4\n".encode("utf-16"),
            "a;b\n1,5;2,25\n-1.234,5;4\n",
            "sep=;\na;b;\n1,5;2,250;\n\u22121\u00a0234,5;4;\n",
            '"a","b"\n"1,5","2,25"\n"-1234,5",4\n',
            'note,a,b\n"two\nlines, ""quoted""",1.5,2.25\n,"-1,234.5",4\n',
            "Results, second run\n\na,b\n1.5,2.25\n-1234.5,4\n",
            "Run 2;;\nd\xe9j\xe0;a;b\nx;1,5;2,25\ny;-1234,5;4\n".encode("cp1252"),
            "Made in,2024\n,a,b\n0,1.5,2.25\n1,-1234.5,4\n",
            "# made by NumPy\n# a b\n 1.5e0  2.25\n# pause\n-1234.5 4\n",
            "b , a\r2.25 , +1.5\r4 , -1234.5\r",
        ]:
            with self.subTest(table):
                self.assertEqual(self.rows("a + b", table), SUMS)
        self.assertEqual(self.rows("2 * x", "x\n1,5\n2\n"), [["2 * x"], ["3"], ["4"]])
        self.assertEqual(self.rows("x0 - x1", "1,2\n3,5\n")[1:], [["-1"], ["-2"]])
        self.assertEqual(self.rows("`\xb5 (m)`", "\xb5 (m),b\n7,2\n".encode("cp1252"))[1], ["7"])

    def test_tables_that_cannot_be_read(self):
        for table, words in [
            ('a,b\n"1,234",5\n', "t.csv:2:1: error: the comma in '1,234' could be"),
            ("a;b\n1.234;2,5\n", "the point in '1.234' could be"),
            ("a;b\n1.234;2\n", "the point in '1.234' could be"),
            ("a;b\n1.5;1\n2,5;1\n", "t.csv:3:1: error: '2,5' has a decimal comma, but"),
            ("a,b\nm,kg\n1,2\n", "either this line or line 2"),
            ("a,b\n1,2\n3,\n", "t.csv:3:2: error: column 'b' has no value"),
            ("a,b\n1,2\n3,N/A\n", "t.csv:3:3: error: 'N/A' in column 'b' is not a number"),
            ("a,b\n1,2\n1,2\n3,4,5\n", "t.csv:4:5: error: this row has 3 cells"),
            ("a,b,a\n1,2,3\n", "columns 1 and 3 are both named 'a'"),
            ('a,b\n1,2\n"3,4\n', "t.csv:3:1: error: this quote is never closed"),
            ("n,a,b\nx,1,2\ny,1,2\nTotal,2,4\n", "t.csv:4:1: error: 'Total' may be data or a summary"),
            ("m,n,a,b\nx,x,1,2\ny,y,1,2\n,Sum:,2,4\n,Median,1,2\n", "t.csv:4:2: error: 'Sum:' may be data"),
            ("", "empty"),
            (b"PK\3\4\0\0\1\0\0\0x", "CSV"),
            ("x,b\n1,2\n", "p.txt:1:1: error: unknown variable 'a'; the columns are x, b"),
        ]:
            with self.subTest(table):
                self.assert_says(self.evaluate("a + b", table, status=FAILED), words)
        self.assert_says(self.evaluate("a", "a\n1", "--target", "b", status=FAILED), "the columns are a")

    def test_rows_that_would_spoil_every_loss(self):
        options = "--target", "y", "--weights", "w"
        for rows, words in [
            ("1,2,1\n1,2,-1", "data row 2 has a weight of -1"),
            ("1,2,nan", "data row 1 has a weight of nan"),
            ("1,2,1\n1,inf,1", "data row 2 has a target of inf"),
            ("1,2,0", "no rows with a weight above 0"),
        ]:
            self.assert_says(self.evaluate("x", "x,y,w\n" + rows, *options, status=FAILED), words)
        self.assertEqual(self.rows("x", "x,y,w\n1,4,2\n1,nan,0", *options)[1][1], "9")

    def test_a_formula_is_not_taken_for_something_else(self):
        for formula, value in [("2* const + 1", "7"), ("- var-1", "-6"), ("not var-5", "1")]:
            self.assertEqual(self.rows(formula, "const,var\n3,5")[1], [value])
        self.assert_says(self.evaluate("math.remainder(x, 3)", "x\n5", status=FAILED), "differs from NumPy's")

    def test_npy_in_and_out(self):
        table = npy(">i2", (2, 2), struct.pack(">4h", 1, 3, -2, 4), fortran_order=True)
        self.evaluate("x0 * x1\nx1", table, "-o", "out.npy", name="t.npy")
        self.assertEqual(parse_npy(self.read("out.npy")), ("<f8", (2, 2), struct.pack("<4d", -2, -2, 12, 4)))
        halves = npy("<f2", (2,), struct.pack("<2e", -1.5, 2**-24))
        self.assertEqual(self.rows("x0", halves, name="t.npy")[1:], [["-1.5"], [repr(2.0**-24)]])

    def test_image(self):
        tape = "x var-x\ny var-y\nz var-z\nk const 0.25\na sub k y\nb add x z\nc sub b k\nd max a c\n"
        self.ptxlab("eval", "--engine", self.engine, self.write("models/corner.vm", tape), "--image", 5)
        self.assertEqual(pixels(self.read("corner.png")), ["###..", "###..", ".....", ".....", "....."])

    def test_usage_and_failure_leave_files_alone(self):
        for arguments in (["--image", 4], ["--type", "f16"], ["--loss", "mae"], ["-o", "t.csv"], ["-o", "p.txt"]):
            self.evaluate("x", "x\n1", *arguments, status=USAGE)
        self.evaluate("x", "x\n1", "--target", "x", "-o", "ranking.npy", status=USAGE)
        self.evaluate("x +", "x\n1", "-o", self.write("out.csv", "old"), status=FAILED)
        self.assertEqual(self.read("out.csv"), b"old")
