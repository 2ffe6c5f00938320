"""Chooses the words to learn forms from: first those that ptxas wrote, then their neighbours."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

from .bits import ALWAYS, BODY, GUARD, OPCODE, insert, mask_of
from .form import Form, Inquiry
from .modifiers import learn_modifiers
from .operands import learn_operands
from .oracle import Oracle
from .statement import SIGNS, Statement

OPERAND_FORM = [9, 10, 11, 91]
# Where most modifiers and optional operands are.
UPPER_BODY = mask_of(range(72, 105))
# Picks the upper half of a source, but only along with a modifier that makes the source a half.
UPPER_HALF = 1 << 60
SOURCE_C = mask_of(range(64, 72))
UNIFORM_SOURCE_C = mask_of(range(64, 70))


def run_together(oracle: Oracle, inquiries: Sequence[Inquiry[Form | None]]) -> list[Form]:
    results: dict[int, Form | None] = {}
    waiting = {index: next(inquiry) for index, inquiry in enumerate(inquiries)}
    while waiting:
        oracle.prepare(word for words in waiting.values() for word in words)
        for index, words in list(waiting.items()):
            try:
                waiting[index] = inquiries[index].send({word: oracle.statement(word) for word in words})
            except StopIteration as stop:
                results[index] = stop.value
                del waiting[index]
    return [form for _, form in sorted(results.items()) if form]


def siblings_of(form: Form) -> Iterator[int]:
    """Other kinds of operands, upper halves, and each operand at the values where it may be left out of the text."""
    for value in range(1 << len(OPERAND_FORM)):
        yield insert(form.word, OPERAND_FORM, value)
    if form.fixed_mask & UPPER_HALF:
        for choice in form.modifiers:
            yield from (insert(form.word, choice.bits, value) | UPPER_HALF for value in choice.texts)
    for slot in form.slots:
        word = form.word
        for name in slot.fields.keys() & SIGNS.values():
            word = slot.fields[name].put(word, 0)
        for name in sorted(slot.fields.keys() & {"number", "value"}):
            for value in (0, -1):
                yield (usual := slot.fields[name].put(word, value))
                if "not" in slot.fields:
                    yield slot.fields["not"].put(usual, 1)


class Explorer:
    def __init__(self, oracle: Oracle, corpus: Counter[int]) -> None:
        self.oracle = oracle
        self.forms: list[Form] = []
        self.by_shape: dict[tuple[str, ...], list[Form]] = defaultdict(list)
        self.tried: set[int] = set()
        self.unexplained: dict[int, Counter[int]] = defaultdict(Counter)
        self.usage: dict[int, Counter[int]] = defaultdict(Counter)
        for word, count in corpus.items():
            self.unexplained[word & OPCODE][word & ~GUARD | ALWAYS] += count
            self.usage[word & OPCODE][word & UPPER_BODY] += count

    def learn(self, word: int, seed: Statement, inherited: int | None) -> Inquiry[Form | None]:
        """`inherited` is None for a real word. Otherwise it holds the only unprinted bits that may stay set."""
        if inherited is not None:
            doubtful = [bit for bit in BODY if (word & ~inherited) >> bit & 1]
            answers = yield [word ^ 1 << bit for bit in doubtful]
            cleared = word & ~mask_of(bit for bit in doubtful if answers[word ^ 1 << bit] == seed)
            if (yield [cleared])[cleared] == seed:
                word = cleared
        form = yield from learn_operands(word, seed, inherited is None)
        if form:
            yield from learn_modifiers(form, self.usage[word & OPCODE])
        return form

    def has_text(self, statement: Statement) -> bool:
        return any(form.accepts(statement) for form in self.by_shape[statement.shape])

    def learn_from(self, candidates: Iterable[tuple[int, int | None]]) -> list[Form] | None:
        """Takes the first word of each opcode and shape whose text no form has yet. None if there is no such word."""
        inquiries = {}
        for word, inherited in candidates:
            seed = self.oracle.statement(word)
            if not seed or word in self.tried or (word & OPCODE, seed.shape) in inquiries or self.has_text(seed):
                continue
            self.tried.add(word)
            inquiries[word & OPCODE, seed.shape] = self.learn(word, seed, inherited)
        added = []
        for form in run_together(self.oracle, list(inquiries.values())):
            if form.seen or not self.has_text(form.statement):
                self.by_shape[form.statement.shape].append(form)
                added.append(form)
        self.forms += added
        print(f"{len(self.forms)} forms", file=sys.stderr)
        return added if inquiries else None

    def strike_out(self, form: Form) -> None:
        fixed_mask, choice_mask, is_valid = form.fixed_mask, form.choice_mask, cache(form.has_valid_choices)
        fixed, words = form.word & fixed_mask, self.unexplained[form.word & OPCODE]
        for word in [word for word in words if word & fixed_mask == fixed and is_valid(word & choice_mask)]:
            words.pop(word)

    def representatives(self) -> Counter[int]:
        """One unexplained word for each value of the bits that are not known to be operands, with their total."""
        operand_masks: dict[int, int] = {}
        for form in self.forms:
            operand_masks[form.word & OPCODE] = operand_masks.get(form.word & OPCODE, -1) & form.operand_mask
        chosen: Counter[int] = Counter()
        for opcode, words in sorted(self.unexplained.items()):
            mask = ~operand_masks[opcode] if opcode in operand_masks else UPPER_BODY
            first: dict[int, int] = {}
            for word, count in words.most_common():
                chosen[first.setdefault(word & mask, word)] += count
        self.oracle.prepare(chosen)
        return chosen

    def explain_corpus(self) -> None:
        while (forms := self.learn_from((word, None) for word, _ in self.representatives().most_common())) is not None:
            for form in sorted(forms, key=lambda form: form.fixed_mask.bit_count()):
                self.strike_out(form)

    def add_neighbours(self) -> None:
        """Adds the other operand forms of the mnemonics that ptxas uses."""
        candidates: dict[int, int] = {}
        forms: list[Form] | None = self.forms
        while forms is not None:
            siblings = [(word, form) for form in forms for word in siblings_of(form)]
            self.oracle.prepare(word for word, _ in siblings)
            for word, form in [(word, f) for f in forms for word in f.neighbours] + siblings:
                statement = self.oracle.statement(word)
                if statement and statement.mnemonic == form.statement.mnemonic:
                    candidates.setdefault(word, form.word & form.fixed_mask)
            forms = self.learn_from(candidates.items())

    def fill_unused_sources(self) -> None:
        """Where ptxas puts RZ or URZ in a third source that is not printed, the GPU refuses any other register."""
        lacking = [form for form in self.forms if form.fixed_mask & SOURCE_C == SOURCE_C]
        contents: dict[str, set[int]] = defaultdict(set)
        for form in lacking:
            if form.seen:
                contents[form.statement.mnemonic].add(form.word & SOURCE_C)
        for zero in SOURCE_C, UNIFORM_SOURCE_C:
            chosen = [form for form in lacking if contents[form.statement.mnemonic] == {zero}]
            self.oracle.prepare(word for form in chosen for word in (form.word, form.word | zero))
            for form in chosen:
                if self.oracle.statement(form.word | zero) == self.oracle.statement(form.word):
                    form.word |= zero
