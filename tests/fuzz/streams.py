"""Replies of all three APIs, and the many ways in which servers stream them."""

import json

from toolshake.wire import APIS, Call, Decision, Message, Usage

# Every part of a call holds this letter, and nothing else does.
MARK = "Ж"


def request_for(api):
    ask = [Message("user", ("Tide?",))]
    return api.new_request("m", ask, stream=True, stream_options={"include_usage": True})


def draw_api(draws):
    return draws.pick(list(APIS.values()))


def draw_body(draws, api, *, short=False):
    def call(number):
        name, call_id = MARK + draws.pick("fg"), f"{MARK}{number}"
        if api.name != "messages" and draws.one_in(6):
            return Call(call_id, name, MARK + draws.text(), freeform=True)
        return Call(call_id, name, draws.json({MARK: MARK, **({} if short else draws.object(1))}))

    decision = Decision(tuple(map(call, range(draws.below(3 if short else 4)))), draws.text(12))
    return api.compose(decision, model="m", id="r1", usage=Usage(100, 10))


def draw_payloads(draws, api, body, sizes=(7, 1, 3, 20, 0)):
    """The events of a body, in a dialect that changes nothing of its meaning."""
    events = api.events(body, request_for(api), piece=draws.pick(sizes))
    payloads = [json.loads(e.partition(b"data: ")[2]) for e in events if e != b"data: [DONE]\n\n"]
    return {"chat": _chat, "responses": _responses, "messages": _messages}[api.name](
        draws, payloads
    )


def _chat(draws, payloads):
    index = draws.pick(["kept", "none", "zero", "offset"])
    ids = draws.pick(["once", "repeated", "null"])
    names = draws.pick(["once", "repeated", "empty"])
    beside = draws.pick([{}, {"role": "assistant"}, {"refusal": None, "function_call": None}])
    around = draws.pick([{}, {"obfuscation": "x", "usage": None}, {"filters": {"hate": [0]}}])
    first = {}
    for payload in payloads[:-1]:
        payload |= around
        delta = payload["choices"][0]["delta"]
        delta |= beside
        for piece in delta.get("tool_calls", ()):
            holder = "custom" if "custom" in piece else "function"
            if "id" in piece:
                first = piece
            else:
                piece |= {"repeated": {"id": first["id"]}, "null": {"id": None}}.get(ids, {})
                # With no id, a name on a whole object's heels rightly starts another call.
                if names == "repeated" and holder == "function":
                    piece[holder]["name"] = first[holder]["name"]
                elif names == "empty":
                    piece[holder]["name"] = ""
            number = piece.pop("index")
            if index != "none":
                piece["index"] = {"kept": number, "zero": 0, "offset": number + 1}[index]
    return payloads


def _responses(draws, payloads):
    """A server may leave out any of the places that repeat the arguments, but not all."""
    left_out = draws.pick(["nothing", ".delta", "arguments.done", "in_progress"])
    payloads = [payload for payload in payloads if not payload["type"].endswith(left_out)]
    if draws.one_in(2):
        payloads[-1]["response"]["output"] = []
    if left_out != ".delta" and draws.one_in(2):
        for payload in payloads:
            if payload["type"].endswith("item.done") and "arguments" in payload["item"]:
                payload["item"]["arguments"] = ""
    if draws.one_in(3):
        for payload in payloads:
            if "output_index" in payload:
                payload["output_index"] = 0
    return payloads


def _messages(draws, payloads):
    if draws.one_in(2):
        payloads.insert(1 + draws.below(len(payloads) - 1), {"type": "ping"})
    offset = draws.below(2)
    return [{**p, "index": p["index"] + offset} if "index" in p else p for p in payloads]


def draw_events(draws, api, payloads):
    """Each payload as the bytes of an event."""
    newline = draws.pick(["\n", "\r\n", "\r"])
    gap, comment = draws.pick([" ", ""]), draws.pick(["", "", ": ping\n", ": ping\n\n"])
    escaped = draws.one_in(4)
    events = []
    for payload in payloads:
        kind = payload.get("type") if isinstance(payload, dict) else None
        head = f"event:{gap}{kind}\n" if isinstance(kind, str) and kind.isprintable() else ""
        events.append(f"{comment}{head}data:{gap}{json.dumps(payload, ensure_ascii=escaped)}\n\n")
    if api.name == "chat":
        events.append("data: [DONE]\n\n")
    return [event.replace("\n", newline).encode() for event in events]


def through(gate, chunks):
    """What went out early, and the reply to judge."""
    early = b"".join(map(gate.feed, chunks))
    rest, reply = gate.finish()
    return early + rest, reply


def has_mark(data):
    return MARK.encode() in data or json.dumps(MARK)[1:-1].encode() in data


def meaning(calls):
    """The spaces in a Messages call's arguments differ from one form to the other."""
    return [(c.id, c.name, c.freeform, c.cut_off, _value(c.arguments)) for c in calls]


def _value(arguments):
    try:
        return json.dumps(json.loads(arguments.strip() or "{}"))
    except ValueError:
        return arguments
