import json
from dataclasses import replace

from toolshake.suites.bfcl.cases import categories_in, load
from toolshake.suites.bfcl.comparison import judge
from toolshake.suites.bfcl.gold import gold_decision, is_faulty
from toolshake.suites.bfcl.matcher import match
from toolshake.wire import Decision

FAULTY = {
    "live_simple_106-63-0",
    "live_simple_112-68-0",
    "live_multiple_862-181-3",
    "live_multiple_964-207-0",
}


def planted(calls):
    *rest, last = calls
    arguments = last.parse()
    wrong = arguments | {next(iter(arguments), "made_up"): "a value that no case accepts"}
    yield "wrong_syntax", (*rest, replace(last, arguments=last.arguments[:-1]))
    yield "wrong_function", (*rest, replace(last, name=last.name + "_v2"))
    yield "wrong_count", (*calls, last)
    yield "wrong_count", tuple(rest)
    yield "wrong_parameter", (*rest, replace(last, arguments=json.dumps(wrong)))


def test_gold_passes_and_planted_errors_get_their_class(shared_data):
    folder = shared_data / "bfcl"
    cases = load(folder, categories_in(folder))
    assert len(cases) >= 2551
    assert {case.id for case in cases if is_faulty(case)} == FAULTY
    for case in (case for case in cases if case.id not in FAULTY):
        gold = gold_decision(case)
        assert judge(case, gold) is None, case.id
        for error, calls in planted(gold.calls) if gold.calls else ():
            decision = Decision(calls)
            assert (match(case, decision), judge(case, decision)) == (error, error), case.id
