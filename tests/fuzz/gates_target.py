"""However a stream is mangled, no call passes a gate unjudged, and nothing raises."""

import json
from copy import deepcopy

from draws import Draws
from sse_target import parsed
from streams import (
    draw_api,
    draw_body,
    draw_events,
    draw_payloads,
    has_mark,
    meaning,
    request_for,
    through,
)

KEYS = """
    id type object index choices delta message role content tool_calls function_call function
    custom name arguments input finish_reason usage error logprobs response output status item
    item_id output_index content_index call_id action execution content_block partial_json text
    citation stop_reason
""".split()  # noqa: SIM905
NAMES = """
    error message reasoning function_call custom_tool_call shell_call server tool_use thinking
    text server_tool_use text_delta input_json_delta citations_delta message_start message_delta
    message_stop content_block_start content_block_delta content_block_stop response.created
    response.completed response.failed response.output_item.added response.output_item.done
    response.output_text.delta response.function_call_arguments.delta incomplete length
""".split()  # noqa: SIM905
CALL_TYPES = {"messages": ["tool_use"], "responses": ["function_call", "custom_tool_call"]}
CALL_PLACES = {
    "messages": {
        "content_block_start": ["content_block"],
        "message_start": ["message", "content", ...],
    },
    "responses": {
        "response.output_item.added": ["item"],
        "response.output_item.done": ["item"],
        "response.created": ["response", "output", ...],
        "response.completed": ["response", "output", ...],
    },
}


def check(data):
    draws = Draws(data)
    api = draw_api(draws)
    edits = draws.below(5)
    attempts = [draw_stream(draws, api, edits) for _ in range(1 + draws.one_in(3))]
    ending = draws.pick(["release", "block", "drop_calls", "fail"])

    early, late, reply = run(api, [[stream] for stream in attempts], ending)
    if draws.one_in(4):
        assert run(api, map(draws.split, attempts), ending) == (early, late, reply)
    if draws.one_in(2):
        check_short_cut(draws, api, attempts[0])
    held_back = early if ending == "release" else early + late
    assert not api.read(held_back).calls
    assert not any(has_call(api, payload) for payload in payloads_in(held_back))
    # An edit may turn a call's text into something that is no call.
    assert edits or not has_mark(held_back)
    if late and ending == "release":
        sent, judged = api.read(early + late).calls, reply.calls
        assert [c.name for c in sent] == [c.name for c in judged]
        assert [c[4] for c in meaning(sent)] == [c[4] for c in meaning(judged)]


def check_short_cut(draws, api, stream):
    short, long = api.assembler(), api.assembler()
    long._add_delta = lambda _: False
    for event in parsed([stream]):
        assert (short.feed(event), short.stray) == (long.feed(event), long.stray)
        # The limits look in mid-stream. Only once a final output has come does that settle items.
        if draws.one_in(16) and not getattr(long, "_final", None):
            long.reply()
    long.reply()
    first, second = short.reply(), long.reply()
    assert first == second
    assert json.dumps(first.body, sort_keys=True) == json.dumps(second.body, sort_keys=True)


def run(api, attempts, ending):
    gate, early = api.stream_gate(request_for(api)), b""
    for number, chunks in enumerate(attempts):
        if number:
            gate.retry()
        passed, reply = through(gate, chunks)
        early += passed
    if ending == "release":
        # As in the proxy, only a reply that was read in full is released.
        return early, b"" if reply.unread or reply.error else gate.release(reply.calls), reply
    arguments = {"block": ["No."], "drop_calls": [], "fail": ["No.", "blocked"]}[ending]
    return early, getattr(gate, ending)(*arguments), reply


def draw_stream(draws, api, edits):
    payloads = draw_payloads(draws, api, draw_body(draws, api, short=True), sizes=(4, 8, 0))
    for _ in range(draws.below(4)):
        moved = payloads[at := draws.below(len(payloads))]
        if draws.one_in(2) and len(payloads) > 1:
            del payloads[at]
        if draws.one_in(2):
            payloads.insert(draws.below(len(payloads) + 1), deepcopy(moved))
    for _ in range(edits):
        edit(draws, payloads)
    return b"".join(draw_events(draws, api, payloads))


def edit(draws, payloads):
    """Remove or set a field, or mix in a part of another event."""
    fields = part_of(draws, payloads)
    key = draws.pick(KEYS if draws.one_in(2) or not fields else list(fields))
    match draws.below(7):
        case 0:
            fields.pop(key, None)
        case 1:
            fields[key] = draws.value(1)
        case 2:
            fields[key] = draws.pick(NAMES)
        case 3:
            fields[key] = deepcopy(part_of(draws, payloads))
        case 4:
            fields[key] = [deepcopy(part_of(draws, payloads))]
        case 5:
            fields |= deepcopy(part_of(draws, payloads))
        case _:
            fields |= deepcopy(part_of(draws, payloads)) | fields


def part_of(draws, payloads):
    payload = draws.pick(payloads)
    return payload if draws.one_in(3) else draws.pick(objects_in(payload))


def objects_in(value):
    if isinstance(value, dict):
        return [value, *objects_in(list(value.values()))]
    return [found for item in value for found in objects_in(item)] if type(value) is list else []


def payloads_in(stream):
    found = [e.data for e in parsed([stream]) if e.data and not e.data.startswith(b"[DONE]")]
    return map(json.loads, found)


def has_call(api, payload):
    """Whether an event has a call in any of the places where an SDK looks for one."""
    if api.name == "chat":
        said = at(payload, "choices", ..., "delta") + at(payload, "choices", ..., "message")
        return bool(at(said, ..., "tool_calls", ...) or at(said, ..., "function_call"))
    paths = CALL_PLACES[api.name].get(str(payload.get("type")))
    return bool(paths) and any(
        item.get("type") in CALL_TYPES[api.name] for item in at(payload, *paths)
    )


def at(value, *path):
    """The objects, empty ones aside, at a path in which `...` stands for every item of a list."""
    if not path:
        return [value] if value and isinstance(value, dict) else []
    if path[0] is ...:
        inner = value if isinstance(value, list) else []
    else:
        inner = [value.get(path[0])] if isinstance(value, dict) else []
    return [found for each in inner for found in at(each, *path[1:])]
