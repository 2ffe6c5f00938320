"""Usage: studio_page.py PTXLAB

Times an edit in the studio's page, in Chromium: until the typed text is drawn, and until quick's new SASS is.
"""

import random
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

LIVE_VALUES = 48
EDITS = 9

# Adds an instruction, and waits for the frames that show it and then its code.
TIME_EDIT = """async (line) => {
    const editor = document.querySelector('.CodeMirror').CodeMirror;
    const drawn = () => new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))));
    const listed = new Promise((done) => new MutationObserver(done).observe(
        document.querySelector('#listing-quick .figures'), { childList: true }));
    editor.setCursor(line, 0);
    const start = await drawn();
    editor.replaceSelection('fma.rn.f32 %f0, %f0, %f1, %f2; ');
    return (await Promise.all([drawn(), listed.then(drawn)])).map((time) => time - start);
}"""


def write_kernel(lines: int) -> str:
    choose = random.Random(1)
    text = [".version 8.0\n.target sm_90\n.address_size 64\n.entry work(.param .u64 data) {"]
    text.append(f".reg .f32 %f<{LIVE_VALUES}>; .reg .u64 %data; ld.param.u64 %data, [data];")
    text += [f"ld.global.f32 %f{i}, [%data+{4 * i}];" for i in range(LIVE_VALUES)]
    for i in range(lines):
        operation, own, other = choose.choice(["add", "mul", "min"]), i % LIVE_VALUES, choose.randrange(LIVE_VALUES)
        text.append(f"    {operation}.f32 %f{own}, %f{own}, %f{other};")
    text += [f"st.global.f32 [%data+{4 * i}], %f{i};" for i in range(LIVE_VALUES)]
    return "\n".join([*text, "}\n"])


def measure(browser: Browser, program: Path, lines: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "work.ptx").write_text(write_kernel(lines))
        command = [str(program), "studio", "work.ptx", "--port", "0"]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
            try:
                assert server.stdout
                page = browser.new_page(viewport={"width": 1366, "height": 768})
                page.goto(server.stdout.readline().decode().strip())
                page.wait_for_selector("#listing-quick .row")
                samples = [page.evaluate(TIME_EDIT, lines // 2 + edit) for edit in range(EDITS)]
                page.close()
            finally:
                server.terminate()
    text, code = (statistics.median(times) for times in zip(*samples, strict=True))
    print(f"{lines} lines: the text in {text:.0f} ms, and its SASS in {code:.0f} ms")


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for lines in 10_000, 100_000:
            measure(browser, Path(sys.argv[1]).resolve(), lines)


if __name__ == "__main__":
    main()
