"""The manual's transcripts, C fragments and links. Its SASS and Python run with the tests of those parts."""

import os
import re
import shutil
import subprocess

from support import ROOT, Case

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

# What the fragments take as given.
C_SETTING = """#include <inttypes.h>
#include <stdio.h>
#include <string.h>
int cuModuleLoadData(void *module, const void *image);
ptxl_context *context; ptxl_module *module; ptxl_kernel *kernel; ptxl_error *error; ptxl_stream stream;
ptxl_programs *programs; ptxl_batch *batch; ptxl_resident *resident; ptxl_resident_program *program;
ptxl_launch_options launch, launch_options; void **arguments; const char *ptx, *text; float factor;
uint64_t rows, columns, target, losses, pointer, job;
"""


def blocks(language):
    for page in PAGES:
        for block in re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE):
            yield page.name, block


def script_and_output(transcript):
    """What is typed at the debugger's prompt becomes the input of the command before it."""
    script, typed, output = ["set -e"], [], []
    for line in transcript.splitlines():
        if line.startswith("$ "):
            script.append(line[2:].replace("build/ptxlab", "ptxlab"))
        elif line.startswith("(ptxlab) "):
            typed.append(line.removeprefix("(ptxlab) "))
        else:
            output.append(line)
    return "\n".join(script), "\n".join([*typed, ""]), output


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


class Manual(Case):
    def check_transcript(self, transcript, folder):
        script, typed, expected = script_and_output(transcript)
        environment = self.environment | {"PATH": f"{self.program.parent}:{os.environ['PATH']}"}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        result = subprocess.run(["bash", "-c", script], input=typed, cwd=folder, env=environment, timeout=300, **pipes)
        self.assertEqual(result.returncode, 0, result.stdout)
        # A transcript may leave out the command's remarks.
        lines = [line for line in result.stdout.splitlines() if line in expected or not line.startswith("ptxlab: ")]
        self.assertEqual(lines, expected)

    def test_transcripts(self):
        shutil.copytree(ROOT / "examples", self.folder / "examples")
        transcripts = [(page, block) for page, block in blocks("console") if "./app" not in block]
        self.assertGreater(len(transcripts), 3)
        for page, transcript in transcripts:
            with self.subTest(page):
                self.check_transcript(transcript, self.folder)

    def test_transcripts_of_cuda_programs(self):
        if self.engine == "cpu":
            self.skipTest("needs a GPU")
        folder = shutil.copytree(ROOT / "examples", self.folder / "examples") / "inject"
        for page, transcript in blocks("console"):
            if "./app" in transcript:
                with self.subTest(page):
                    subprocess.run(["nvcc", "vector_add.cu", "-o", "app"], cwd=folder, check=True)
                    self.check_transcript(transcript, self.folder if "$ cd " in transcript else folder)

    def test_c_fragments_compile(self):
        headers = sorted((ROOT / "include/ptxlab").glob("*.h"))
        source = "".join(f'#include "{header}"\n' for header in headers) + C_SETTING
        fragments = [(page, block) for page, block in blocks("c") if "ptxl_" in block]
        self.assertGreater(len(fragments), 3)
        for number, (page, block) in enumerate(fragments):
            source += f'#line 1 "{page}"\nvoid fragment{number}(void) {{ {block} }}\n'
        command = ["cc", "-fsyntax-only", "-Werror", f"-I{ROOT}/include", "-xc", "-"]
        result = subprocess.run(command, input=source, capture_output=True, text=True)
        self.assertEqual(result.returncode, 0, result.stderr)

    def test_links_lead_somewhere(self):
        for page in PAGES:
            prose = re.sub(r"```.*?```|`[^`\n]*`(?!\])", "", page.read_text(), flags=re.DOTALL)
            for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
                with self.subTest(page=page.name, link=f"{path}#{anchor}"):
                    target = page.parent / path if path else page
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors(target))
