"""The studio's page, in Chromium."""

import re
import shutil
import sys

from debug_support import BLOCK_SUM, TRANSPOSE, line_of
from studio_support import StudioCase
from support import ROOT, SAXPY, SPIN

try:
    from playwright.sync_api import expect, sync_playwright
except ImportError:
    sync_playwright = None

if not sync_playwright or not shutil.which("chromium"):
    print("skipped: Playwright or Debian's Chromium is missing; see tools/setup")
    sys.exit(77)

SOURCE = SAXPY.read_text()
FMA = line_of(SAXPY, "fma.rn")
MARKUP = "<img src=x onerror=document.title=1>"


class PageCase(StudioCase):
    def open(self, name, contents):
        self.write(name, contents)
        self.start("--", name)
        context = browser.new_context(viewport={"width": 1366, "height": 768})
        self.addCleanup(context.close)
        self.page = context.new_page()
        errors = []
        self.page.on("pageerror", errors.append)
        self.addCleanup(lambda: self.assertEqual(errors, []))
        self.visit()
        return self.page

    def visit(self):
        self.page.goto(self.url)
        self.page.wait_for_selector(".listing .row")

    def editor(self, expression):
        return self.page.evaluate(f"() => document.querySelector('.CodeMirror').CodeMirror.{expression}")

    def type_at(self, line, text, column=999):
        self.editor(f"setCursor({line - 1}, {column})")
        self.editor("focus()")
        self.page.keyboard.type(text)

    def see(self, selector, text):
        expect(self.page.locator(selector)).to_contain_text(text)

    def run_launch(self):
        self.page.click("#run")
        expect(self.page.locator("#run")).to_be_enabled()

    def expect_output(self, values):
        expect(self.page.locator("#output .cell:not(.index)")).to_have_text(values)


def setUpModule():
    global playwright, browser
    playwright = sync_playwright().start()
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    expect.set_options(timeout=30000)


def tearDownModule():
    browser.close()
    playwright.stop()


class Editing(PageCase):
    def test_errors_completion_help_and_linked_sass(self):
        page = self.open("saxpy.ptx", SOURCE)
        self.type_at(FMA, "\nsqr")
        self.see(".problem-note", "did you mean sqrt")
        self.see("#verdict", f"Line {FMA + 1}")
        page.keyboard.press("Tab")
        page.keyboard.type(".ap")
        expect(page.locator(".CodeMirror-hint")).to_have_text(["sqrt.approx"])
        page.keyboard.press("Tab")
        page.keyboard.type(".f32 %sum, %sum;")
        self.see("#verdict", "No problems")
        page.hover(".cm-keyword:text-is('fma')")
        self.see("#tooltip", "result .f32, source .f32, source .f32, source .f32")

        page.click("#listing-tabs :text('Both')")
        page.check("#changes")
        for pane in "#listing-quick", "#listing-ptxas":
            expect(page.locator(f"{pane} .row", has_text="MUFU.SQRT")).to_contain_text(str(FMA + 1))
            self.see(f"{pane} .figures", re.compile(r"\d+ registers.*no spills.*50% occupancy"))
        expect(page.locator("#listing-quick .added", has_text="MUFU.SQRT")).to_be_visible()
        page.click("#listing-ptxas .row:has-text('FFMA')")
        self.see("#cursor", f"Line {FMA},")
        self.see("#listing-quick .linked:has-text('FFMA')", "FFMA")
        page.hover("#listing-quick .linked:has-text('FFMA')")
        self.see("#tooltip", "next instruction issues")

        page.select_option("#architecture", "80")
        self.see("#listing-ptxas .linked:has-text('FFMA')", str(FMA))

    def test_the_difference_is_a_shortest_edit(self):
        page = self.open("saxpy.ptx", SOURCE)
        pairs = [("abcabba", "cbabac", 5), ("", "ab", 2), ("ab", "", 2), ("same", "same", 0), ("kitten", "sitting", 5)]
        script = """async ([a, b]) => {
            const { removed, added } = (await import('./difference.js')).difference([...a], [...b]);
            const rest = (text, gone) => [...text].filter((_, i) => !gone.has(i)).join('');
            return [removed.size + added.size, rest(a, removed) === rest(b, added)];
        }"""
        for before, after, edits in pairs:
            self.assertEqual(page.evaluate(script, [before, after]), [edits, True])


class Files(PageCase):
    def test_a_save_keeps_the_encoding_and_line_endings(self):
        text = SOURCE.replace("result[i]", "résultat[i]").replace("\n", "\r\n")
        page = self.open("utf-16.ptx", text.encode("utf-16"))
        for encoding in "utf-16", "utf-8-sig", "cp1252":
            self.write(f"{encoding}.ptx", text.encode(encoding))
            page.click("#open")
            page.click(f"#entries :text('{encoding}.ptx')")
            self.see("#file-name", encoding)
            self.type_at(1, "// é", column=0)
            self.see("#file-state", "unsaved")
            page.keyboard.press("Control+s")
            expect(page.locator("#file-state")).to_be_empty()
            self.assertEqual(self.read(f"{encoding}.ptx"), f"// é{text}".encode(encoding))

    def test_outside_changes(self):
        page = self.open("a.ptx", SOURCE)
        self.write("a.ptx", "// theirs\n" + SOURCE)
        self.see(".CodeMirror-code", "// theirs")
        self.type_at(1, " and mine")
        self.write("a.ptx", "// theirs again\n" + SOURCE)
        page.keyboard.press("Control+s")
        self.see("#banner", "changed on disk")
        self.assertTrue(self.read("a.ptx").startswith(b"// theirs again"))
        page.click("#banner :text('Overwrite it')")
        expect(page.locator("#file-state")).to_be_empty()
        self.assertTrue(self.read("a.ptx").startswith(b"// theirs and mine"))

    def test_unsaved_text_survives_a_reload_and_a_lost_server(self):
        page = self.open("a.ptx", SOURCE)
        self.type_at(2, " first")
        page.reload()
        self.see(".CodeMirror-code", "// first")
        self.stop(self.server)
        self.see("#banner", "does not answer")
        self.type_at(2, " second")
        page.keyboard.press("Control+s")
        self.see("#banner", "Not saved")
        self.start("a.ptx", port=self.port)
        self.assertEqual(page.reload().status, 403)
        self.visit()
        self.assertEqual((self.editor("getLine(1)"), self.read("a.ptx").decode()), ("// first second", SOURCE))

    def test_refusals_reach_the_user(self):
        page = self.open("a.ptx", SOURCE)
        page.keyboard.press("Control+Shift+s")
        page.fill("#question-input", "../escaped.ptx")
        page.keyboard.press("Enter")
        self.see("#banner", "where the studio was started")
        self.assertFalse((self.folder.parent / "escaped.ptx").exists())
        page.select_option("[aria-label='Kind of x']", "in")
        page.fill("input[aria-label='x']", "../data.bin")
        self.run_launch()
        self.see("#output", "where the studio was started")
        self.assertEqual(page.goto(self.url.split("?")[0]).status, 403)

    def test_names_messages_and_output_stay_text(self):
        page = self.open(f"{MARKUP}.cu", f'#include <cstdio>\n__global__ void k() {{ printf("{MARKUP}"); }}\n')
        self.run_launch()
        self.type_at(3, f"#error {MARKUP}")
        page.click("#open")
        for selector in "#printed", "#file-name", "#entries", ".problem-note", "#command":
            self.see(selector, MARKUP)
        expect(page.locator("img")).to_have_count(1)


class Running(PageCase):
    def test_the_form_the_outputs_and_the_history(self):
        page = self.open("saxpy.ptx", SOURCE)
        self.run_launch()
        self.expect_output(["1", "3.5", "6", "8.5"])
        self.see("#timings", "same bits as cpu")
        page.fill("input[aria-label='a']", "10")
        self.run_launch()
        self.expect_output(["1", "11", "21", "31"])
        command = page.inner_text("#command").split()
        self.assertEqual(self.ptxlab(*command[1:], "--engine", "cpu").stdout.split(), ["1", "11", "21", "31"])

        page.click("#keep-launch")
        self.assertIn(" ".join(command), self.editor("getLine(2)"))
        self.run_launch()
        self.type_at(FMA, " neg.f32 %sum, %sum;")
        self.run_launch()
        self.expect_output(["-1", "-11", "-21", "-31"])
        for view in "Plot", "Image":
            page.click(f"#output-views :text('{view}')")
            pixels = "(canvas) => canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data"
            self.assertGreater(page.eval_on_selector("#output canvas", f"(c) => new Set(({pixels})(c)).size"), 4)
        page.click("[data-page='history-page']")
        expect(page.locator("#history-page tbody tr")).to_contain_text(["changed", "same", "first", "first"])
        page.click("#history-page tbody tr:last-child :text('Restore')")
        self.assertEqual(self.editor("getValue()"), SOURCE)

    def test_an_endless_loop_and_a_fault(self):
        page = self.open("spin.ptx", SPIN)
        page.fill("#timeout", "600")
        page.click("#run")
        self.see("#timings", "running")
        while page.is_enabled("#stop"):
            page.click("#stop", force=True)
        self.see("#timings", "stopped")
        page.select_option("[aria-label='Kind of flag']", "")
        self.run_launch()
        self.see(".problem-note", "out-of-bounds")

    def test_guesses_follow_the_shape_and_faults_name_cuda_lines(self):
        longer_on_sm_80 = "#if __CUDA_ARCH__ == 800\n" + "__syncthreads();\n" * 20 + "#endif\n"
        page = self.open(
            "k.cu", f"__global__ void k(float *out) {{\n{longer_on_sm_80}out[threadIdx.x] = threadIdx.x; }}"
        )
        page.select_option("#architecture", "80")
        self.see("#listing-ptxas .rows", "BAR.SYNC")
        page.fill("#block", "40")
        self.run_launch()
        self.see("#output-summary", "40 × f32, from 0 to 39")
        page.fill("input[aria-label='out']", "8")
        page.fill("#block", "9")
        self.run_launch()
        self.see("#output", "Line 24: out-of-bounds")


class Debugging(PageCase):
    def row(self, name):
        return self.page.locator("#lanes-page tbody tr", has=self.page.locator(f"th:has-text('{name}')")).first

    def test_a_breakpoint_and_steps_both_ways(self):
        source = BLOCK_SUM.read_text().replace("rand:", "iota:").replace(".version", "\n" * 3000 + ".version")
        page = self.open("far_down.ptx", source)
        add = line_of(source, "add.f32")
        self.editor(f"scrollIntoView({{line: {add}, ch: 0}}, 100)")
        page.click(f".CodeMirror-linenumber:text-is('{add}')", button="right")
        page.fill("#question-input", "%half == 16")
        page.keyboard.press("Enter")
        expect(page.locator(".breakpoint.conditional")).to_have_count(1)
        page.keyboard.press("F8")
        self.see("#stop-reason", f"Breakpoint at line {add}")
        before = [str(sum(range(lane, 128, 32))) for lane in range(32)]
        expect(self.row("%sum").locator("td")).to_have_text(before)
        expect(self.row("%sum").locator("td.off")).to_have_count(16)

        page.keyboard.press("F10")
        expect(self.row("%sum").locator("td.changed")).to_have_text(
            [str(sum(range(lane, 128, 16))) for lane in range(16)]
        )
        page.click("[data-command='back']")
        self.see("#stop-reason", f"Stopped at line {add}")
        expect(self.row("%sum").locator("td")).to_have_text(before)

        self.row("%sum").locator("td").nth(1).dblclick()
        page.fill("#question-input", "0.5")
        page.keyboard.press("Enter")
        expect(self.row("%sum").locator("td").nth(1)).to_have_text("0.5")
        page.keyboard.press("F11")
        page.keyboard.press("F11")
        page.click("[data-page='memory-page']")
        expect(page.locator("#memory td").nth(1)).to_have_text(f"{sum(range(17, 128, 32))}.5")
        page.click(f".CodeMirror-linenumber:text-is('{add}')")
        page.keyboard.press("F8")
        self.see("#stop-reason", "finished")
        page.click("#stop")
        expect(page.locator("#run")).to_be_visible()

    def test_heat_races_and_machine_code(self):
        page = self.open("transpose.ptx", TRANSPOSE.read_text().replace("bar.sync 0;", ""))
        page.click("#debug")
        page.click("[data-command='continue']")
        self.see("#findings", "race on shared address")
        self.editor(f"scrollIntoView({{line: {line_of(TRANSPOSE, 'ld.shared')}, ch: 0}})")
        self.see(".remark", f"{32 * 31} bank conflicts")
        expect(page.locator(".heat-cell").first).to_have_text("32")

        self.write("sum.sass", (ROOT / "examples/warp_sum.sass").read_text())
        page.click("#open")
        page.click("#entries :text('sum.sass')")
        self.see("#listing-assembled .row:has-text('LDG')", str(line_of(ROOT / "examples/warp_sum.sass", "LDG")))
        page.click("#debug")
        page.click("[data-command='step']")
        expect(self.row("lane").locator("td")).to_have_text([str(lane) for lane in range(32)])
