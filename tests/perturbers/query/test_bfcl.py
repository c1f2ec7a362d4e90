"""The offline query perturbers on every BFCL query. Letter case counts."""

import re

import pytest

from toolshake.perturbers import Shaker


def spellings(gold, text):
    """Each gold value that stands in the text, as it is written there."""
    if isinstance(gold, dict | list):
        for item in gold.values() if isinstance(gold, dict) else gold:
            yield from spellings(item, text)
    elif gold not in ("", None) and not isinstance(gold, bool):
        at = text.lower().find(str(gold).lower())
        while at >= 0:
            if stands_at(at, at + len(str(gold)), text):
                yield text[at : at + len(str(gold))]
                return
            at = text.lower().find(str(gold).lower(), at + 1)


def stands_at(start, end, text):
    return not re.search(r"\w", text[max(start - 1, 0) : start] + text[end : end + 1])


def stands(value, text):
    starts = (at for at in range(len(text)) if text.startswith(value, at))
    return any(stands_at(at, at + len(value), text) for at in starts)


def said(request):
    return "\n".join(message.text for message in request.messages if message.role == "user")


@pytest.mark.parametrize("name", ["terse", "filler", "spoken", "typos", "casing"])
async def test_gold_values_keep_their_letters_while_most_queries_change(name, bfcl):
    shaker = Shaker([name])
    changed = with_values = intact = 0
    for case, request, gold in bfcl:
        before, after = said(request), said((await shaker.shake(request, case)).request)
        changed += before != after
        if values := list(spellings(gold, before)):
            with_values += 1
            intact += all(stands(value, after) for value in values)
    print(f"{name}: changed {changed}/{len(bfcl)}, intact {intact}/{with_values}")
    assert intact / with_values >= 0.995
    assert changed / len(bfcl) >= 0.8
