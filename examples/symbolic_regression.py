"""Finds Newton's law of gravitation in noisy measurements, by genetic programming.

Each generation is a new set of programs, which one call scores. The search knows + - × ÷ and nothing of physics, and
one of its four variables has nothing to do with the force.
"""

import argparse
import random
import time

import numpy as np
import ptxlab
import sympy
from numpy.typing import NDArray

VARIABLES = ["m1", "m2", "r", "temperature"]
OPERATORS = [ptxlab.token(name) for name in ("add", "sub", "mul", "div")]
LONGEST = 21
COST_OF_A_TOKEN = 0.03

# In prefix order. A float is a constant.
Tree = list[int | float]


def measure(rows: int) -> dict[str, NDArray[np.float64]]:
    """Masses in tonnes and distances in metres give the force in units of 10 micronewtons."""
    generator = np.random.default_rng(1)
    data = {name: generator.uniform(1, 5, rows) for name in VARIABLES}
    force = 6.674 * data["m1"] * data["m2"] / data["r"] ** 2 * generator.normal(1, 0.01, rows)
    return data | {"force": force, "weight": force**-2}


def grow(depth: int) -> Tree:
    if depth and random.random() < 0.8:
        return [random.choice(OPERATORS), *grow(depth - 1), *grow(depth - 1)]
    is_constant = random.random() < 0.25
    return [random.uniform(0.1, 10) if is_constant else ptxlab.token("variable", random.randrange(len(VARIABLES)))]


def pick_subtree(tree: Tree) -> slice:
    start = end = random.randrange(len(tree))
    missing = 1
    while missing:
        missing += 1 if isinstance(tree[end], int) and tree[end] in OPERATORS else -1
        end += 1
    return slice(start, end)


def vary(tree: Tree, partner: Tree) -> Tree:
    choice = random.random()
    if choice < 0.25:
        spread = 10 ** random.uniform(-3, 0)
        return [node * random.lognormvariate(0, spread) if isinstance(node, float) else node for node in tree]
    child, place = list(tree), pick_subtree(tree)
    if choice < 0.5:
        child[place] = [random.choice(OPERATORS), *tree[place], *grow(0)]
    else:
        child[place] = grow(2) if choice < 0.65 else partner[pick_subtree(partner)]
    return child if len(child) <= LONGEST else tree


def pack(trees: list[Tree]) -> ptxlab.Tokens:
    """Each place in the array has a constant of its own."""
    tokens, constants = np.zeros((len(trees), LONGEST), np.uint32), np.zeros((len(trees), LONGEST))
    for row, tree in enumerate(trees):
        for column, node in enumerate(tree):
            if isinstance(node, float):
                constants[row, column], node = node, ptxlab.token("constant", row * LONGEST + column)
            tokens[row, column] = node
    return ptxlab.Tokens(tokens, constants, order="prefix")


def breed(trees: list[Tree], scores: NDArray[np.float64]) -> list[Tree]:
    def winner() -> Tree:
        return trees[min(random.sample(range(len(trees)), 5), key=lambda index: scores[index])]

    return [trees[int(scores.argmin())], *(vary(winner(), winner()) for _ in trees[1:])]


def describe(tree: Tree) -> str:
    packed = pack([tree])
    formula = ptxlab.Programs.from_tokens(packed.tokens, VARIABLES, packed.constants, "prefix").formula(0)
    return str(sympy.N(sympy.simplify(formula), 3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=int, default=1000)
    parser.add_argument("--rows", type=int, default=500)
    parser.add_argument("--generations", type=int, default=40)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()

    random.seed(options.seed)
    data, batch, seconds = measure(options.rows), ptxlab.Batch(dtype=np.float32), 0.0
    trees = [grow(3) for _ in range(options.programs)]
    for generation in range(options.generations):
        batch.programs = pack(trees)
        start = time.perf_counter()
        losses = batch.losses(data, "force", weights="weight")
        seconds += time.perf_counter() - start
        scores = np.log(np.nan_to_num(losses, nan=np.inf)) + COST_OF_A_TOKEN * np.array([len(tree) for tree in trees])
        if generation % 10 == 0:
            print(f"generation {generation:3}: loss {losses[scores.argmin()]:.2g}")
        trees = breed(trees, scores)
    print(f"{options.programs * options.generations:,} programs scored in {seconds:.2f} s")
    print(f"force = {describe(trees[0])}")


if __name__ == "__main__":
    main()
