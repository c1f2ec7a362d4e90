import json

import pytest

from toolshake.suites.wildtool.files import read_sessions
from toolshake.wire import Call, Decision

ASK, ANSWER = "ask_user_for_required_parameters", "prepare_to_answer"


def tool(name, /, **types):
    properties = {key: {"type": kind} for key, kind in types.items()}
    parameters = {"type": "object", "properties": properties, "required": list(types)}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


def node(name, observation, /, *after, **arguments):
    action = {"name": name, "arguments": arguments}
    return {"action": action, "observation": observation, "dependency_list": list(after)}


@pytest.fixture
def raw():
    """A session of four tasks: Parallel, Clarify, Chat and Mixed."""
    return {
        "id": "harbour",
        "env_info": "an unknown key",
        "english_env_info": "2024-06-03 09:00:00 Monday",
        "english_tools": [
            tool("tide", port="string"),
            tool("find_boat", name="string"),
            tool("berth", boat="integer", metres="float"),
        ],
        "english_tasks": [
            "High tide at Oban and Wick?",
            "And where my aunt lives?",
            "Lovely day.",
            "Berth the Puffin, 7.5 metres, and get the first port's tide again.",
        ],
        "english_task_types": ["Parallel Multi-Tool", "Clarify", "Chat", "Mixed Multi-Tool"],
        "english_turn_subtypes": ["Partial Information", None, "Long-Range Dependency"],
        "english_answer_list": [
            [
                node("tide", {"at": "11:05"}, port="Oban"),
                node("tide", "16:40", port="Wick"),
                node(ANSWER, "11:05 and 16:40.", 0, 1),
            ],
            [
                node(ASK, "Which port?") | {"user_input": "Leith."},
                node("tide", {"at": "13:20"}, 0, port="Leith"),
                node(ANSWER, "13:20.", 1),
            ],
            [node(ANSWER, "It is.")],
            [
                node("find_boat", {"id": 7}, name="Puffin"),
                node("berth", {"berth": "B2"}, 0, boat=7, metres=7.5),
                node("tide", {"at": "11:05"}, port="Oban"),
                node(ANSWER, "B2, and 11:05.", 1, 2),
            ],
        ],
    }


@pytest.fixture
def save(tmp_path):
    def write(*sessions):
        path = tmp_path / "sessions.jsonl"
        path.write_text("".join(json.dumps(one) + "\n" for one in sessions))
        return path

    return write


@pytest.fixture
def session(raw, save):
    return read_sessions(save(raw))[0]


@pytest.fixture(scope="session")
def step():
    """The reply that takes these nodes of a task."""

    def reply(task, positions):
        nodes = [task.nodes[at] for at in positions if task.nodes[at].is_call]
        calls = tuple(Call("same", n.name, json.dumps(n.arguments)) for n in nodes)
        return Decision(calls, "" if calls else "Some words.")

    return reply


@pytest.fixture(scope="session")
def script():
    """A model that gives these replies in turn, and keeps what it was shown in `seen`."""

    def model(replies):
        async def ask(messages):
            ask.seen.append(messages)
            return replies[len(ask.seen) - 1]

        ask.seen = []
        return ask

    return model
