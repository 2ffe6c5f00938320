import re
import subprocess
import sys
import unittest
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


def run(name, *arguments):
    return subprocess.check_output([sys.executable, "-B", EXAMPLES / name, *arguments], text=True, timeout=300)


class Examples(unittest.TestCase):
    def test_regression_finds_the_law(self):
        self.assertRegex(run("symbolic_regression.py"), r"force = 6\.6\d\*m1\*m2/r\*\*2\n")

    def test_the_manual(self):
        code = re.findall(r"```python\n(.*?)```", (EXAMPLES.parent / "docs/python.md").read_text(), re.DOTALL)
        self.assertTrue(code)
        subprocess.run([sys.executable, "-B", "-c", "\n".join(code)], cwd=EXAMPLES.parent, check=True, timeout=300)

    def test_jacobian(self):
        self.assertIn("The results agree", run("jacobian.py", "--bodies", "3"))

    def test_dask(self):
        self.assertIn("2 workers gave the same bits", run("dask_population.py"))


if __name__ == "__main__":
    unittest.main()
