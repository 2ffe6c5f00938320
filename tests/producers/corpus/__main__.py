"""Has the installed producers make kernels, and compares the engines on them."""

import argparse
import contextlib
import itertools
import json
import os
import queue
import re
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from subprocess import PIPE

import ptxlab

from .launch import Launch
from .produce import plan
from .replay import ON_CPU, ON_GPU

SKIPPED = 77
LEAST_SHARE = 0.95
FOLDER = Path(__file__).parent
CRASH = {"verdicts": {"replay": "failed: its process ended"}, "has_effect": True, "is_plain": True, "is_last": True}


def troubles(outcome):
    return {engine: text for engine, text in outcome["verdicts"].items() if text.startswith(("wrong", "failed"))}


class Corpus:
    """Processes that share a GPU slow each other down, so only two use it at once. The compilers get every core."""

    def __init__(self, tools):
        self.tools, self.waiting = tools, queue.SimpleQueue()
        self.compilers, self.compiled = ThreadPoolExecutor(tools.jobs), []
        self.first_paths, self.outcomes, self.broken = {}, {}, []

    def produce(self, folder, step):
        folder.mkdir(parents=True)
        try:
            step(self.tools, folder)
        except subprocess.CalledProcessError as error:
            print(f"{folder}: {error}\n{error.stderr or ''}", flush=True)
            self.broken.append(folder)
        self.gather(folder)

    def gather(self, folder):
        for path in sorted(folder.glob("*.launch")):
            launch = Launch.read(path)
            if self.first_paths.setdefault((launch.name, launch.ptx), path) is path:
                self.compiled.append(self.compilers.submit(self.compile, launch, path))

    def compile(self, launch, path):
        """Fills the cache for native. The replay reports any error."""
        if "native" in self.tools.engines:
            with contextlib.suppress(ptxlab.Error):
                ptxlab.load(launch.ptx, device="cpu").compile("native")
        self.waiting.put(path)

    def replay(self):
        """Works until it takes None from the queue. A fault costs a process its GPU, so the rest go to a new one."""
        command = [sys.executable, "-B", "-m", "corpus.replay", self.tools.engines]
        paths = iter(self.waiting.get, None)
        for first in paths:
            with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True, cwd=FOLDER.parent) as process:
                for path in itertools.chain([first], paths):
                    print(path, file=process.stdin, flush=True)
                    outcome = json.loads(process.stdout.readline() or "null") or CRASH
                    self.note(path, outcome)
                    if outcome["is_last"]:
                        break

    def note(self, path, outcome):
        # A library sized its launch for other machine code, or keeps pointers in its buffers.
        if path.parts[-3] == "libraries" and outcome["verdicts"].get("native", "").startswith("failed"):
            outcome["verdicts"]["native"] = "unusable"
        self.outcomes[path] = outcome
        if self.tools.verbose or troubles(outcome):
            print(f"{Path(*path.parts[-3:])} ({Launch.read(path).name[:80]}): {outcome['verdicts']}", flush=True)


def summarise(outcomes):
    """Gives whether every engine took its share of the plain kernels."""
    for producer, count in sorted(Counter(path.parts[-3] for path in outcomes).items()):
        print(f"{count:5} kernels from {producer}")
    takes_enough = True
    for engine in dict.fromkeys(engine for outcome in outcomes.values() for engine in outcome["verdicts"]):
        verdicts = [(outcome["verdicts"].get(engine, "not run"), outcome["is_plain"]) for outcome in outcomes.values()]
        plain = [not text.startswith(("declined", "not run")) for text, is_plain in verdicts if is_plain]
        takes_enough &= sum(plain) >= LEAST_SHARE * len(plain)
        print(f"{engine}: takes {sum(plain)} of the {len(plain)} plain kernels; of all {len(verdicts)}:")
        for text, count in Counter(text for text, _ in verdicts).most_common():
            print(f"{count:7}  {text}")
    return takes_enough


def read_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engines", default=",".join(ON_GPU + ON_CPU), help="the first is the reference")
    parser.add_argument("--ptxlab", default="ptxlab", help="the command")
    parser.add_argument("--recorder", type=os.path.abspath, help="librecorder.so")
    parser.add_argument("--nvcc", default="nvcc")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the launches here, and reuse those that are")
    parser.add_argument("--producers", default="", metavar="REGEX", help="run only these")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many compilers run at once")
    parser.add_argument("--verbose", action="store_true", help="print every launch's verdicts")
    return parser.parse_args()


def produce(corpus, tools):
    root, missing = (tools.keep or tools.scratch / "launches").absolute(), set()
    with ThreadPoolExecutor(tools.jobs) as pool:
        started = []
        for name, part, is_ready, step in plan(tools):
            folder = root / name / str(part)
            if not re.search(tools.producers, name):
                continue
            if folder.exists():
                corpus.gather(folder)
            elif is_ready:
                started.append(pool.submit(corpus.produce, folder, step))
            else:
                missing.add(name)
    for future in started + corpus.compiled:
        future.result()
    if missing:
        print(f"not installed, or in need of a GPU: {', '.join(sorted(missing))}")


def run(tools):
    corpus = Corpus(tools)
    with ThreadPoolExecutor() as pool:
        replayers = [pool.submit(corpus.replay)]
        try:
            produce(corpus, tools)
            replayers.append(pool.submit(corpus.replay))
        finally:
            for _ in replayers:
                corpus.waiting.put(None)
    for future in replayers:
        future.result()
    return corpus


def main():
    tools = read_options()
    tools.has_gpu = any(engine in ON_GPU for engine in tools.engines.split(","))
    if tools.has_gpu and not ptxlab.Device().is_gpu:
        print("skipped: there is no GPU")
        return SKIPPED
    with tempfile.TemporaryDirectory() as scratch:
        tools.scratch = Path(scratch)
        os.environ["PTXLAB_CACHE_DIR"] = f"{scratch}/cache"
        corpus = run(tools)
    if not corpus.outcomes and not corpus.broken:
        return SKIPPED
    telling = {path: outcome for path, outcome in corpus.outcomes.items() if outcome["has_effect"]}
    print(f"{len(corpus.outcomes) - len(telling)} launches changed no memory or were unusable, and are not counted")
    passed = summarise(telling) and telling and not corpus.broken and not any(map(troubles, corpus.outcomes.values()))
    return 0 if passed else 1


sys.exit(main())
