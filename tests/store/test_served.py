"""What real proxy processes leave in each kind of database, and in their logs and exports."""

import json

import httpx2
import pytest
from sqlalchemy import select

from toolshake.store.schema import metadata
from toolshake.testing.scripted import Raw, calling
from toolshake.wire import APIS, CHAT, Decision, Message, Tool

TOOLS = [Tool("refund", "Pay back.", {"type": "object", "properties": {"to": {"type": "integer"}}})]


@pytest.fixture
def everything_kept(database, target, toolshake):
    """Stops a proxy, and gives all that it wrote down as one text."""

    def gather(served):
        metrics = httpx2.get(served.url + "/_toolshake/metrics").text
        assert served.stop() == 0
        with database.read() as connection:
            rows = [connection.execute(select(table)).all() for table in metadata.tables.values()]
        export = toolshake("export", "--db", target)
        assert export.returncode == 0, export.stderr
        cells = [cell for table in rows for row in table for cell in row]
        return repr(cells) + served.log + export.stdout + metrics

    return gather


def test_no_key_is_written_down(serve, model, target, everything_kept):
    keys = [f"planted{n}Xq7Zr9Lm2" for n in range(7)]
    headers = {"authorization": f"Bearer {keys[0]}", "x-api-key": keys[1], "api-key": keys[2]}
    headers |= {"cookie": f"session={keys[3]}"}
    echo = {"error": {"message": "Refused: " + " ".join(keys[:6])}}
    in_band = Raw([b"data: %s\n\n" % json.dumps(echo).encode()], 200, "text/event-stream")
    answers = [Raw([json.dumps(echo).encode()], 401), Raw([str(echo).encode()], 500), in_band]
    options = ["--db", target, "--shadow", 1, "--mode", "enforce"]
    served = serve(
        "--upstream", f"{model.url}?key={keys[4]}", *options, env={"TOOLSHAKE_LOG_LEVEL": "debug"}
    )
    for api in APIS.values():
        body = api.new_request(
            "m", [Message("user", ("Please refund",))], TOOLS, api_key=keys[6]
        ).body
        for answer in answers:
            # First as the live answer, then as the answer to a retry and to shadows.
            for script in ([answer], [calling("refund", {"to": "me"}), answer]):
                model.play(*script)
                url = f"{served.url}/v1{api.path}?token={keys[5]}"
                httpx2.post(url, json=body, headers=headers, timeout=60)
    assert keys[0] in model.seen[0].headers["authorization"]
    kept = everything_kept(served)
    assert "Refused: [key]" in kept
    assert [key for key in keys if key in kept] == []


@pytest.mark.parametrize(
    "options", [["--no-text"], ["--redact", "email"]], ids=["no-text", "redact"]
)
def test_private_text_reaches_the_model_and_nothing_else(
    serve, model, target, everything_kept, options
):
    served = serve(
        "--upstream", model.url, "--db", target, "--shadow", 1, "--chaos", "typos", *options
    )
    body = CHAT.new_request("m", [Message("user", ("Please refund ann@mail.example",))], TOOLS).body
    for answer in (
        Raw([b"Bad: ann@mail.example"], 400),
        calling("refund", {"to": "ann@mail.example"}),
    ):
        model.play(answer)
        assert (
            "ann@mail"
            in httpx2.post(served.url + "/v1/chat/completions", json=body, timeout=60).text
        )
    assert b"ann@mail" in model.seen[0].body
    kept = everything_kept(served)
    assert ("schema-violation" in kept, "ann@mail" in kept) == (True, False)


def test_two_replicas_give_one_report(serve, model, target, toolshake):
    replicas = [serve("--upstream", model.url, "--db", target) for _ in range(2)]
    bad_call, done = calling("refund", {"to": "me"}), Decision(text="Done.")
    with httpx2.Client(timeout=60) as http:
        for customer in range(10):
            history = [Message("user", (f"I am customer {customer}",))]
            for turn, decision in enumerate([bad_call, done]):
                model.play(decision)
                url = replicas[(customer + turn) % 2].url + "/v1/chat/completions"
                http.post(url, json=CHAT.new_request("m", history, TOOLS).body).raise_for_status()
                history += [decision.as_message(), Message("tool", ("ok",), call_id="call_1")]
    assert [replica.stop() for replica in replicas] == [0, 0]
    report = json.loads(toolshake("report", "--db", target, "--json").stdout)
    assert (report["exchanges"], report["conversations"], report["calls"]) == (20, 10, 10)
    assert (report["findings"], report["dropped"]) == ({"schema-violation": 10}, 0)
