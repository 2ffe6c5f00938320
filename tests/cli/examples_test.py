"""The examples of running kernels, as their first lines say to run them."""

import math
import random
import re
import subprocess

from support import ROOT, Case

EXAMPLES = ROOT / "examples"


def middle_of_rod(heater, steps):
    rod = [0.0] * 256
    for _ in range(steps):
        padded = [heater, *rod, 0]
        rod = [(padded[i] + 2 * padded[i + 1] + padded[i + 2]) / 4 for i in range(256)]
    return rod[128]


class Examples(Case):
    def built(self, name):
        return self.program.with_name(f"example_{name}")

    def test_search(self):
        letters = random.Random(1)
        text = bytes(letters.choices(b"GPU", k=40000))
        self.write("text", text)
        count = text.count(b"GPU")
        shape = ["--grid=2", "--block=64", "--page-size=512", "--page-cache=4K"]
        lines = self.values(EXAMPLES / "search.cu", *shape, "channel", "paged:text", "list:u8:71,80,85", 3, "out:u64:1")
        self.assertEqual(lines[10:], [str(count)])
        for line in lines[:10]:
            self.assertTrue(text.startswith(b"GPU", int(line.removeprefix("found at byte "))))
        if self.engine == "auto":
            self.write("text", (text + b"-") * 8000)
            output = subprocess.check_output([self.built("search"), "text", "GPU"], cwd=self.folder, timeout=60)
            self.assertEqual(output.splitlines()[-1], b"%d in all" % (count * 8000))

    def test_steer(self):
        result = self.launch(EXAMPLES / "steer.cu", "--block", 256, "channel", 4200, input="")
        self.assertIn("progress: 4200 of 4200", result.stderr)
        middle = re.search(r"after 4200 steps the middle is at (.*)", result.stdout)[1]
        self.assertAlmostEqual(float(middle), middle_of_rod(100, 4200), delta=0.006)
        if self.engine == "auto":
            command = [self.built("steer"), "1000000"]
            result = subprocess.run(command, input="514\n", capture_output=True, text=True, timeout=60, check=True)
            self.assertIn("] 100%", result.stderr)
            # By then the temperature falls evenly over the 257 gaps.
            self.assertAlmostEqual(float(result.stdout.split()[-1]), 256, delta=1)

    def test_steering(self):
        command = [self.program, "run", "--engine", self.engine, EXAMPLES / "steer.cu", "--block=256", "--timeout=60"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "text": True}
        with subprocess.Popen([*command, "channel", "4000000000"], env=self.environment, **pipes) as process:
            process.stdin.write("hot\n7\n")
            process.stdin.flush()
            lines = [process.stdout.readline() for _ in range(3)]
            process.terminate()
        self.assertEqual(lines[0], "'hot' is not a whole number\n")
        self.assertIn("the heater is at 100,", lines[1])
        self.assertIn("the heater is at 7,", lines[2])

    def test_live_edit(self):
        source = (EXAMPLES / "wave.ptx").read_text()
        command = [self.built("live_edit"), self.write("wave.ptx", source), "400"]
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        with subprocess.Popen(command, cwd=self.folder, env=self.environment, **output) as process:
            wave = "".join(" .:-=+*#%@"[int(4.99 * (math.sin(0.2 * i) + 1))] for i in range(64))
            self.assertEqual(process.stdout.readline(), wave + "\n")
            self.write("wave.ptx", source.replace("sin.approx", "sine"))
            self.assertTrue(any(line.startswith("wave.ptx:19:") for line in process.stdout))
            self.write("wave.ptx", source.replace("sin.approx.f32 %y, %x", "mov.f32 %y, 1.0"))
            self.assertIn("@" * 64 + "\n", iter(process.stdout))
            process.kill()
