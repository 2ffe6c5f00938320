"""Formulas mean what Python and NumPy take them to mean."""

import pickle
import random
import unittest

import numpy as np
import ptxlab
import sympy
from numpy.testing import assert_allclose, assert_array_equal

DATA = {"x": np.array([-2.5, -1, 0.25, 1, 3, 7.5]), "y": np.array([2, -1, 0.5, -3, 3, 1.5])}
TABLE = np.stack(list(DATA.values()), axis=1)


def in_python(formula, row):
    names = vars(np) | {"np": np, "min": min, "max": max} | {name: column[row] for name, column in DATA.items()}
    with np.errstate(all="ignore"):
        return float(eval(formula, names))


def loose_formula(generator, depth):
    """With few brackets, so that precedence decides."""
    if depth == 0:
        return generator.choice(["x", "y", "-x", "(y / 2)", "(x + 3)"])
    a, b, c = (loose_formula(generator, generator.randrange(depth)) for _ in range(3))
    forms = [f"{a} {op} {b}" for op in ["+", "-", "*", "/", "//", "%", "**"]]
    truths = [f"{a} < {b} <= {c}", f"{a} != {b} or {c}", f"not {a} > {b} and {c}", f"{a} if {b} >= {c} else {b}"]
    return generator.choice([*forms, f"-{a}", f"(({generator.choice(truths)}) * y)"])


class Formulas(unittest.TestCase):
    def check(self, formulas):
        expected = [[in_python(formula, row) for row in range(len(TABLE))] for formula in formulas]
        for formula, values, row in zip(formulas, ptxlab.evaluate(formulas, DATA), expected, strict=True):
            assert_allclose(values, row, rtol=1e-9, atol=1e-12, err_msg=formula)

    def test_precedence_is_pythons(self):
        generator = random.Random(1)
        self.check([loose_formula(generator, 3) for _ in range(300)])
        self.check(["-2**2", "2**-1", "2**3**2", "-x**2", "1_0 - 2 - 3", "8 / 4 / 2", "1e-2 + .5 + 2.", "x**0.5"])

    def test_numpy_names(self):
        unary = "arcsin arccos arctan arcsinh arccosh arctanh sinh cosh tanh log1p expm1 cbrt sign rint fabs exp2"
        binary = "arctan2 hypot copysign fmod mod floor_divide minimum maximum power greater_equal logical_and"
        self.check(["heaviside(x - 1, y)", "heaviside(log(x), 7)", "where(isnan(sqrt(x)), y, heaviside(-x, log(y)))"])
        self.check([f"np.{name}(x / 3)" for name in unary.split()] + [f"{name}(x, y)" for name in binary.split()])
        self.check(["where(x > 0, log(x), where(y > 0, y, pi))", "clip(x, -1, e)", "(x > 0) & (y > 1) | (x == y)"])

    def test_a_choice_keeps_the_sign_of_zero(self):
        x, y = sympy.symbols("x y")
        choices = ["y if x > 0 else -y", sympy.Piecewise((y, x > 0), (-y, True))]
        values = ptxlab.evaluate(choices, {"x": [1, 1, -1, -1], "y": [0.0, -0.0, 0.0, -0.0]})
        assert_array_equal(np.signbit(values), [[False, True, True, False]] * 2)

    def test_a_column_hides_a_constant(self):
        assert_array_equal(ptxlab.evaluate("E + e", {"E": [1]}), [[1 + np.e]])
        assert_array_equal(ptxlab.evaluate("2 * pi", {"pi": [1]}, variables=["pi"]), [[2]])
        assert_array_equal(ptxlab.evaluate("np.pi  # Not pi.", {"pi": ["text"]}), [[np.pi]])
        sent = pickle.loads(pickle.dumps(ptxlab.Programs("2 * pi")))
        self.assertRaisesRegex(ValueError, "both a constant and a column", ptxlab.evaluate, sent, {"pi": [1]})

    def test_no_constant_stands_in_for_a_missing_column(self):
        self.assertRaisesRegex(ValueError, "unknown variable 'e'", ptxlab.evaluate, "x", DATA, "e")
        self.assertRaisesRegex(ValueError, "unknown variable 'tau'", ptxlab.evaluate, sympy.Symbol("tau"), DATA)
        self.assertRaisesRegex(ValueError, "unknown variable 'E'", ptxlab.evaluate, "E * x", DATA, variables="Ex")

    def test_no_argument_is_ignored(self):
        self.assertRaisesRegex(ValueError, "needs a target", ptxlab.evaluate, "x", DATA, weights="y")
        programs = ptxlab.Programs("x", "xy")
        self.assertRaisesRegex(ValueError, "other variables", ptxlab.evaluate, programs, TABLE, variables="yx")
        first = ptxlab.Tokens([[ptxlab.token("variable", 0)]])
        assert_array_equal(ptxlab.evaluate(first, DATA, variables="yx", dtype=">f8"), [DATA["y"]])
        for weights in ("y", [0] * 6, [np.nan] * 6):
            self.assertRaisesRegex(ValueError, "weights are finite", ptxlab.evaluate, "x", DATA, "y", weights=weights)

    def test_sympy_as_text_and_as_expressions(self):
        x, y = sympy.symbols("x y")
        expressions = [
            sympy.Piecewise((sympy.sqrt(x), x > 0), (sympy.Abs(y) ** -3, y < 0), (sympy.E, True)),
            sympy.Max(x, y, 1) - sympy.sec(x) / (3 * y) + sympy.Heaviside(x - 1) * sympy.ceiling(y),
            sympy.Mod(x, y) + sympy.log(x**2, 10) - x**5 / sympy.pi,
            sympy.acot(x) + sympy.asec(4 * y) - 2 * sympy.acsc(4 * x) + sympy.acoth(5 * y),
            sympy.asech(x**2 / 60) + sympy.acsch(y),
        ]
        expected = [[float(each.subs({x: a, y: b})) for a, b in TABLE] for each in expressions]
        assert_allclose(ptxlab.evaluate(expressions, DATA), expected, rtol=1e-13)
        assert_allclose(ptxlab.evaluate(list(map(str, expressions)), TABLE, variables=(x, y)), expected, rtol=1e-13)

    def test_sympy_forms_that_stay_unevaluated(self):
        x, y = sympy.symbols("x y")
        a, b = DATA["x"], DATA["y"]
        forms = [sympy.log(x**2, 2, evaluate=False), sympy.ITE(x > 0, y > 1, y < 0), sympy.Xor(x > 0, y > 0, x > y)]
        expected = [np.log2(a**2), np.where(a > 0, b > 1, b < 0), (a > 0) ^ (b > 0) ^ (a > b), a + 1]
        assert_allclose(ptxlab.evaluate([*forms, sympy.UnevaluatedExpr(x) + 1], DATA), expected, rtol=1e-14)

    def test_sympy_may_nest_deeper_than_python_recurses(self):
        x = sympy.Symbol("x")

        def fraction():
            value = x**2
            for _ in range(1100):
                inverse = sympy.Pow(sympy.Add(value, 1, evaluate=False), -1, evaluate=False)
                value = sympy.Mul(inverse, 6, evaluate=False)
            sympy.core.cache.clear_cache()
            return value

        # v = 6 / (v + 1) settles at 2. The two are equal, but share no node.
        twice = sympy.Add(fraction(), fraction(), evaluate=False)
        assert_allclose(ptxlab.evaluate([twice], {"x": np.array([0.5, 7])}), [[4, 4]], rtol=1e-14)
        b = ptxlab.Builder()
        values, out = b.pointer("f64"), np.array([0.5])
        values[0] = b.sympy([twice], {x: values[0]})[0]
        b.load()(out)
        assert_allclose(out, [4], rtol=1e-14)

    def test_the_dtype_follows_the_data(self):
        single, double = np.array([3], np.float32), np.array([3.0])
        batch = ptxlab.Batch("1 / x + 0 * y * e")
        for x, y, dtype in [
            (single, single, np.float32),
            (single, double, np.float64),
            ([3], [3], np.float64),
            (single, single, np.float32),
        ]:
            data = {"x": x, "y": y, "unused": double}
            for values in batch.values(data), ptxlab.evaluate(batch.programs, data):
                self.assertEqual((values.dtype, values[0, 0]), (dtype, dtype(1) / dtype(3)))
        self.assertEqual(ptxlab.evaluate("x0", single).dtype, np.float32)
        self.assertEqual(ptxlab.evaluate("x0", single, dtype=np.float64).dtype, np.float64)
        self.assertEqual(ptxlab.evaluate("x0", double, fast_math=True).dtype, np.float32)

    def test_programs_pickle_slice_print_and_change(self):
        programs = ptxlab.Programs(["2.5 * x - -y", "y if x > 1 else 4**x"], DATA)
        batch = ptxlab.Batch(programs, dtype="f64")
        before = batch.values(TABLE)
        assert_array_equal(ptxlab.evaluate(pickle.loads(pickle.dumps(programs))[1:], TABLE), before[1:])
        assert_array_equal(ptxlab.evaluate([programs.formula(0), programs.formula(1)], DATA), before)
        assert_array_equal(programs.constants, [2.5, 1, 4])
        programs.constants = [0, -9, 4]
        assert_array_equal(batch.values(TABLE), [DATA["y"], DATA["y"]])

    def test_losses_and_layouts(self):
        errors = np.array([DATA["x"] - DATA["y"], DATA["x"] ** 2 - DATA["y"]])
        batch, weights = ptxlab.Batch(["x", "x*x"], variables="xy"), np.arange(6)
        records = np.rec.fromarrays([DATA["y"], DATA["x"]], names="y,x")
        for data in (TABLE, np.asfortranarray(TABLE), TABLE.tolist(), DATA, records):
            assert_allclose(batch.losses(data, DATA["y"]), (errors**2).mean(axis=1), rtol=1e-6)
        losses = batch.losses(DATA, "y", loss="mae", weights=weights)
        assert_allclose(losses, np.average(abs(errors), axis=1, weights=weights), rtol=1e-6)
        self.assertEqual(batch.values(TABLE[:0]).shape, (2, 0))
        assert_array_equal(ptxlab.evaluate("x1", TABLE)[0], DATA["y"])

    def test_token_arrays_are_read_afresh(self):
        x, two, divide = ptxlab.token("variable", 0), ptxlab.token("constant", 0), ptxlab.token("div")
        tokens = np.array([[divide, x, two], [x, divide, 0]])
        batch = ptxlab.Batch(ptxlab.Tokens(tokens, [2], order="prefix"))
        assert_array_equal(batch.values(TABLE), [DATA["x"] / 2, [np.nan] * 6])
        assert_array_equal(batch.faults, [ptxlab.Fault.NONE, ptxlab.Fault.UNDERFLOW])
        tokens[1] = divide, two, x
        assert_allclose(batch.values(TABLE)[1], 2 / DATA["x"], rtol=1e-7)

    def test_a_flat_model_needs_no_z(self):
        tape = ptxlab.Programs.from_tape("a var-x\nb var-y\nc sub a b")
        assert_array_equal(ptxlab.evaluate(tape, DATA), [DATA["x"] - DATA["y"]])
        self.assertRaisesRegex(ValueError, "unknown variable 'y'", ptxlab.evaluate, tape, {"x": [1]})

    def test_nothing_is_misread(self):
        self.assertRaisesRegex(ValueError, "mask", ptxlab.evaluate, "x", {"x": np.ma.array([1, 2], mask=[0, 1])})
        self.assertRaisesRegex(ValueError, "not a bytes", ptxlab.evaluate, b"x", DATA)
        self.assertRaisesRegex(ValueError, "have no names", ptxlab.evaluate, "x0", TABLE, "y")
        for word in (1.5, 2**32 + 1):
            self.assertRaisesRegex(ValueError, "32-bit integers", ptxlab.evaluate, ptxlab.Tokens([[word]]), TABLE)
            self.assertRaisesRegex(ValueError, "32-bit integers", ptxlab.Programs.from_tokens, [[word]], "x")

    def test_data_that_does_not_fit(self):
        self.assertRaisesRegex(ValueError, "'z'; the columns are x, y", ptxlab.evaluate, "x + z", DATA)
        self.assertRaisesRegex(ValueError, "which column is which", ptxlab.Batch("y - x").values, TABLE)
        self.assertRaisesRegex(ValueError, "has 6 columns", ptxlab.Batch("x", variables="xy").values, TABLE.T)
        self.assertRaisesRegex(ValueError, "each of the 6 rows", ptxlab.evaluate, "x", DATA, [1, 2])
        self.assertRaisesRegex(ValueError, "real numbers", ptxlab.evaluate, "x", {"x": [1j]})
        self.assertRaisesRegex(ValueError, "formula 2 must be", ptxlab.Programs, ["x", " "])
        self.assertRaisesRegex(ValueError, ":2:4: error", ptxlab.Programs, ["x", "x +"])


if __name__ == "__main__":
    unittest.main()
