"""Groups the bits that select modifiers and operand suffixes into independent fields, and tries every value of each."""

import random
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import combinations, product

from .bits import BODY, REUSE, extract, insert, mask_of
from .form import Answers, Choice, Field, Form, Inquiry, dotted
from .statement import SIGNS, Statement

MOST_BITS = 10
NEARBY = 3
SAMPLES_PER_PAIR = 8
# A place is an operand's index, for its suffix, or this.
MODIFIERS = -1

Tokens = tuple[str, ...]


@dataclass
class Group:
    bits: list[int]
    place: int
    lists: dict[int, Tokens] = field(default_factory=dict)  # All that stands in the place, for each legal value.
    start: int = 0  # The part of the seed's modifiers that this group replaces.
    end: int = 0
    later_than: int = 0  # Orders groups that have the same empty part.

    def tokens(self, value: int, seed: Tokens) -> Tokens:
        whole = self.lists[value]
        return whole[self.start : len(whole) - (len(seed) - self.end)]


def tokens_at(statement: Statement, place: int) -> Tokens:
    return statement.modifiers if place == MODIFIERS else (statement.operands[place].suffix,)


def changed_places(seed: Statement, other: Statement | None) -> set[int] | None:
    """None if the word is illegal, or differs in more than modifiers and suffixes."""
    if not other or other.mnemonic != seed.mnemonic or len(other.operands) != len(seed.operands):
        return None
    places = {MODIFIERS} if other.modifiers != seed.modifiers else set()
    for index, (before, after) in enumerate(zip(seed.operands, other.operands, strict=True)):
        if before != after:
            if before != after._replace(suffix=before.suffix):
                return None
            places.add(index)
    return places if len(places) <= 1 else None


def merge(groups: list[Group], first: Group, second: Group) -> bool:
    if first is second or first not in groups or second not in groups:
        return False
    if len(first.bits) + len(second.bits) > MOST_BITS:
        return False
    groups.remove(first)
    groups.remove(second)
    groups.append(Group(sorted(first.bits + second.bits), first.place))
    return True


class Learner:
    def __init__(self, form: Form, usage: Counter[int]) -> None:
        self.form = form
        self.seed = form.statement
        self.usage = usage
        self.answers: Answers = {}
        self.groups: list[Group] = []

    def ask(self, words: Iterable[int]) -> Inquiry[None]:
        self.answers |= yield list(words)

    def flipped(self, *bits: int) -> int:
        return self.form.word ^ mask_of(bits)

    def places(self, *bits: int) -> set[int] | None:
        return changed_places(self.seed, self.answers[self.flipped(*bits)])

    def adds_up(self, first: int, second: int) -> bool:
        """Whether flipping two bits does just what each does alone."""
        alone, other, both = (self.answers[self.flipped(*bits)] for bits in ([first], [second], [first, second]))
        if self.places(first) is None or self.places(second) is None:
            return self.places(first, second) is None
        if self.places(first, second) is None or not (alone and other and both):
            return False
        return sorted(alone.modifiers + other.modifiers) == sorted(both.modifiers + self.seed.modifiers) and all(
            {a.suffix, b.suffix} == {c.suffix, d.suffix}
            for a, b, c, d in zip(alone.operands, other.operands, both.operands, self.seed.operands, strict=True)
        )

    def join(self, bits: Iterable[int], place: int) -> None:
        """Puts the bits in one group. An operand's suffix has only one."""
        for bit in bits:
            if not any(bit in group.bits for group in self.groups):
                self.groups.append(Group([bit], place))
        while True:
            members = [g for g in self.groups if g.place == place and (place != MODIFIERS or set(g.bits) & set(bits))]
            if len(members) < 2 or not merge(self.groups, *members[:2]):
                return

    def find_groups(self) -> Inquiry[None]:
        operand_mask = self.form.operand_mask
        free = [bit for bit in BODY if not operand_mask >> bit & 1]
        yield from self.ask(self.flipped(bit) for bit in free)
        active = {bit: min(places) for bit in free if (places := self.places(bit))}
        illegal = {bit for bit in free if not self.answers[self.flipped(bit)]}
        telling = active.keys() | illegal
        pairs = [
            (a, b)
            for a, b in combinations(free, 2)
            if ({a, b} <= telling or ({a, b} & telling and b - a <= NEARBY))
            and len({active[bit] for bit in (a, b) if bit in active}) <= 1
        ]
        yield from self.ask(self.flipped(*pair) for pair in pairs)
        for bit, place in active.items():
            self.join([bit], place)
        for pair in sorted(pairs, key=lambda pair: pair[1] - pair[0]):
            places = {active[bit] for bit in pair if bit in active} | (self.places(*pair) or set())
            if len(places) == 1 and not self.adds_up(*pair):
                self.join(pair, min(places))

    def enumerate_values(self) -> Inquiry[None]:
        words = {
            id(group): [insert(self.form.word, group.bits, value) for value in range(1 << len(group.bits))]
            for group in self.groups
            if not group.lists
        }
        yield from self.ask(word for some in words.values() for word in some)
        for group in self.groups:
            for value, word in enumerate(words.get(id(group), [])):
                statement = self.answers[word]
                if statement and changed_places(self.seed, statement) in (set(), {group.place}):
                    group.lists[value] = tokens_at(statement, group.place)
            if group.place == MODIFIERS:
                self.find_part(group)

    def find_part(self, group: Group) -> None:
        seed, lists = self.seed.modifiers, group.lists.values()
        shortest = min(map(len, lists))
        group.start = max(n for n in range(shortest + 1) if all(tokens[:n] == seed[:n] for tokens in lists))
        group.end = len(seed) - max(
            n
            for n in range(shortest - group.start + 1)
            if all(tokens[len(tokens) - n :] == seed[len(seed) - n :] for tokens in lists)
        )

    def predicts(self, first: Group, second: Group, samples: dict[int, tuple[int, int]], swap: bool) -> bool:
        """Whether the two groups are independent and print in this order."""
        seed = self.seed.modifiers
        if first.end > second.start:
            return False
        for word, values in samples.items():
            a, b = reversed(values) if swap else values
            expected = seed[: first.start] + first.tokens(a, seed) + seed[first.end : second.start]
            expected += second.tokens(b, seed) + seed[second.end :]
            if self.answers[word] != self.seed._replace(modifiers=expected):
                return False
        return True

    def samples(self, first: Group, second: Group) -> dict[int, tuple[int, int]]:
        values = [[v for v, tokens in g.lists.items() if tokens != self.seed.modifiers] for g in (first, second)]
        pairs = list(product(values[0], values[1]))
        pairs = random.Random(0).sample(pairs, min(len(pairs), SAMPLES_PER_PAIR))
        return {insert(insert(self.form.word, first.bits, a), second.bits, b): (a, b) for a, b in pairs}

    def separate(self) -> Inquiry[bool]:
        """Orders the modifier groups, and merges those that turn out to depend on each other. True if none did."""
        groups = [group for group in self.groups if group.place == MODIFIERS]
        trials = [(first, second, self.samples(first, second)) for first, second in combinations(groups, 2)]
        yield from self.ask(word for _, _, samples in trials for word in samples)
        for group in groups:
            group.later_than = 0
        merged = False
        for first, second, samples in trials:
            if self.predicts(first, second, samples, swap=False):
                second.later_than += 1
            elif self.predicts(second, first, samples, swap=True):
                first.later_than += 1
            else:
                merged |= merge(self.groups, first, second)
        return not merged

    def with_unusual_operands(self, draw: int) -> int:
        """The seed with every sign, negative integers, and other suffixes."""
        word = self.form.word
        for slot in self.form.slots:
            for name in slot.fields.keys() & SIGNS.values():
                word = slot.fields[name].put(word, 1)
            if slot.sample.kind == "integer" and len(slot.fields.get("value", Field([])).bits) == 32:
                word = slot.fields["value"].put(word, -2)
        for group in self.groups:
            if group.place != MODIFIERS:
                others = [value for value in group.lists if value != extract(word, group.bits)]
                word = insert(word, group.bits, others[-draw]) if others else word
        return word

    def drop_dependent_values(self) -> Inquiry[None]:
        """A modifier that changes what operands may be, or how they print, belongs in a form of its own."""
        variants = {self.with_unusual_operands(draw) for draw in (0, 1)} - {self.form.word}
        variants |= {self.flipped(bit) for bit in REUSE if not self.form.operand_mask >> bit & 1}
        groups = [group for group in self.groups if group.place == MODIFIERS]
        trials = [(variant, group, value) for variant in sorted(variants) for group in groups for value in group.lists]
        yield from self.ask([*variants, *(insert(variant, group.bits, value) for variant, group, value in trials)])
        for variant, group, value in trials:
            before, after = self.answers[variant], self.answers[insert(variant, group.bits, value)]
            if value not in group.lists or (before and before.modifiers != self.seed.modifiers):
                continue
            if after != (before and before._replace(modifiers=group.lists[value])):
                del group.lists[value]
                self.form.neighbours.append(insert(self.form.word, group.bits, value))

    def choice(self, group: Group, texts: dict[int, str]) -> Choice:
        """Of values that print alike, keeps the one that ptxas uses most."""
        seed_value = extract(self.form.word, group.bits)
        uses: Counter[int] = Counter()
        if len(set(texts.values())) < len(texts):
            for word, count in self.usage.items():
                uses[extract(word, group.bits)] += count
        best: dict[str, int] = {}
        for value in sorted(texts, key=lambda v: (v != seed_value, -uses[v], (v ^ seed_value).bit_count(), v)):
            best.setdefault(texts[value], value)
        return Choice(group.bits, dict(sorted((value, text) for text, value in best.items())))

    def finish(self) -> None:
        form, seed, done = self.form, self.seed.modifiers, 0
        for group in sorted(self.groups, key=lambda group: (group.start, group.end, group.later_than)):
            if group.place != MODIFIERS:
                form.slots[group.place].suffix = self.choice(group, {v: t for v, (t,) in group.lists.items()})
            elif group.start >= done:
                if group.start > done:
                    form.modifiers.append(Choice([], {0: dotted(seed[done : group.start])}))
                form.modifiers.append(self.choice(group, {v: dotted(group.tokens(v, seed)) for v in group.lists}))
                done = group.end
        if seed[done:]:
            form.modifiers.append(Choice([], {0: dotted(seed[done:])}))
        for slot in form.slots:
            if slot.sample.suffix and not slot.suffix:
                slot.suffix = Choice([], {0: slot.sample.suffix})
        form.neighbours += [
            word for word, other in self.answers.items() if other and changed_places(self.seed, other) is None
        ]


def learn_modifiers(form: Form, usage: Counter[int]) -> Inquiry[None]:
    """`usage` counts real words of the form's opcode."""
    learner = Learner(form, usage)
    yield from learner.find_groups()
    yield from learner.enumerate_values()
    while not (yield from learner.separate()):
        yield from learner.enumerate_values()
    yield from learner.drop_dependent_values()
    learner.finish()
