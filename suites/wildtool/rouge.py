"""ROUGE-L as the `rouge` 1.0.1 package computes it, over distinct words."""

import re
from itertools import product

_HAN = re.compile("([\u4e00-\u9fff])")


def rouge_l(given: str, gold: str) -> float:
    """The F score. It is 0 where either text has no sentence."""
    ours, theirs = _sentences(given), _sentences(gold)
    if not ours or not theirs:
        return 0.0
    shared = len({word for pair in product(theirs, ours) for word in _common(*pair)})
    precision, recall = (
        shared / len({word for sentence in side for word in sentence}) for side in (ours, theirs)
    )
    return 2 * (precision * recall / (precision + recall + 1e-8))


def _sentences(text: str) -> list[list[str]]:
    # The package reads a blank sentence, as after a final ". ", as one empty word.
    return [part.split() or [""] for part in _HAN.sub(r" \1 ", text).split(".") if part]


def _common(gold: list[str], given: list[str]) -> list[str]:
    """The words of a longest common subsequence. Which one is taken can change the score."""
    table = [[0] * (len(given) + 1)]
    for word in gold:
        above, row = table[-1], [0]
        for at, other in enumerate(given):
            row.append(above[at] + 1 if word == other else max(above[at + 1], row[at]))
        table.append(row)
    words: list[str] = []
    down, across = len(gold), len(given)
    while down and across:
        if gold[down - 1] == given[across - 1]:
            words.append(gold[down - 1])
            down, across = down - 1, across - 1
        elif table[down - 1][across] > table[down][across - 1]:
            down -= 1
        else:
            across -= 1
    return words
