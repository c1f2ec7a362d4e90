"""A stream means what its unstreamed reply does, before a gate and behind it."""

from draws import Draws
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


def check(data):
    draws = Draws(data)
    api = draw_api(draws)
    body = draw_body(draws, api)
    stream = b"".join(draw_events(draws, api, draw_payloads(draws, api, body)))
    meant = api.reply(body)
    assert gist(api.read(stream)) == gist(meant)

    gate = api.stream_gate(request_for(api))
    early, reply = through(gate, draws.split(stream))
    assert gist(reply) == gist(meant)
    assert not has_mark(early)
    assert gist(api.read(early + gate.release(reply.calls))) == gist(meant)

    # Cut off anywhere, a call is either marked so or has all of its arguments.
    gate = api.stream_gate(request_for(api))
    early, reply = through(gate, [stream[: draws.below(len(stream))]])
    for call, whole in zip(reply.calls, meant.calls, strict=False):
        assert call.cut_off or meaning([call]) == meaning([whole])
    assert not has_mark(early + gate.block("No."))


def gist(reply):
    said = [(choice.text, choice.cut_off, meaning(choice.calls)) for choice in reply.choices]
    return said, reply.id, reply.model, reply.usage, reply.error, reply.unread
