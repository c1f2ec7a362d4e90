"""A fuzzer's bytes read as choices, so that a small change of them is a small change of input."""

import json
from itertools import pairwise

LETTERS = [*'ab1 {}[]":,\\\n\r', "é", "😀", "\u2028", "\x00", "data: ", "[DONE]"]


class Draws:
    """Once the bytes run out, every choice is the first."""

    def __init__(self, data):
        self._bytes = iter(data)

    def below(self, limit):
        number = next(self._bytes, 0)
        if limit > 256:
            number = number * 256 + next(self._bytes, 0)
        return number % limit

    def one_in(self, times):
        return self.below(times) == times - 1

    def pick(self, options):
        return options[self.below(len(options))]

    def some(self, most, make):
        return [make() for _ in range(self.below(most + 1))]

    def text(self, most=6, letters=LETTERS):
        return "".join(self.some(most, lambda: self.pick(letters)))

    def value(self, depth=2):
        kind = self.below(4 if depth else 2)
        if kind == 0:
            return self.pick([0, 1, -1, 1.5, 2**70 + 1, True, False, None])
        if kind == 1:
            return self.text()
        return self.some(3, lambda: self.value(depth - 1)) if kind == 2 else self.object(depth - 1)

    def object(self, depth=2):
        return dict(self.some(3, lambda: (self.text(2), self.value(depth))))

    def json(self, value):
        separators = self.pick([(",", ":"), (", ", ": ")])
        return json.dumps(value, separators=separators, ensure_ascii=self.one_in(3))

    def split(self, whole, most=6):
        """The text or bytes in pieces, some of them perhaps empty."""
        cuts = sorted(self.some(most, lambda: self.below(len(whole) + 1)))
        return [whole[start:end] for start, end in pairwise([0, *cuts, None])]
