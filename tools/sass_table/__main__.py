import argparse
import difflib
import sys
import tempfile
from pathlib import Path

from .corpus import count_words
from .explore import Explorer
from .oracle import Oracle
from .roles import Tracer, learn_roles
from .sources import Tools, gather
from .writer import write_table

TABLES = Path(__file__).resolve().parents[2] / "src" / "sass" / "tables"
MOST_SHOWN = 20


def derive(build: Path, target: str) -> str:
    tools = Tools.of_build(build)
    with tempfile.TemporaryDirectory() as folder:
        corpus = count_words(gather(tools, target, build, Path(folder)))
    if not corpus:
        raise SystemExit(f"there is no {target} code to learn from")
    oracle = Oracle(tools.nvdisasm, target)
    explorer = Explorer(oracle, corpus)
    explorer.explain_corpus()
    left = explorer.representatives()
    print(f"{left.total()} of {corpus.total()} instructions have no form", file=sys.stderr)
    for word, count in left.most_common(MOST_SHOWN):
        print(f"  {count} like {word:032x} {oracle.texts[word]}", file=sys.stderr)
    explorer.add_neighbours()
    explorer.fill_unused_sources()
    learn_roles(explorer.forms, Tracer(oracle, tools.ptxas))
    return write_table(explorer.forms)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m tools.sass_table", description="Derives a table of encodings.")
    parser.add_argument("--build", type=Path, default=Path("build"), help="a folder that `make test` has built")
    parser.add_argument("--target", default="sm_90a", help="as ptxas names it")
    parser.add_argument("--check", action="store_true", help="compare with the stored table, and leave it as it is")
    options = parser.parse_args()
    path = TABLES / f"{options.target.removesuffix('a')}.table"
    try:
        table = derive(options.build.resolve(), options.target)
        if not options.check:
            path.write_text(table)
        elif (stored := path.read_text()) != table:
            sys.stdout.writelines(difflib.unified_diff(stored.splitlines(True), table.splitlines(True), str(path)))
            raise SystemExit("the stored table differs from the derived one")
    except OSError as error:
        raise SystemExit(str(error)) from error


main()
