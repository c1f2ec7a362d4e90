import json

import pytest

from toolshake.wire import CHAT, Message, Tool


def lines(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines() if line.strip()]


@pytest.fixture(scope="session")
def bfcl(shared_data):
    """Each BFCL case as (id, request, gold calls)."""
    folder = shared_data / "bfcl"
    gold = {
        answer["id"]: answer["ground_truth"]
        for path in folder.glob("possible_answer/*.json")
        for answer in lines(path)
    }
    cases = []
    for case in (case for path in sorted(folder.glob("*.json")) for case in lines(path)):
        messages = [Message(said["role"], (said["content"],)) for said in case["question"][0]]
        tools = [
            Tool(tool["name"].replace(".", "_"), tool["description"], tool["parameters"])
            for tool in case["function"]
        ]
        cases.append((case["id"], CHAT.new_request("m", messages, tools), gold.get(case["id"], [])))
    return cases
