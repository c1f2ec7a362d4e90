import json

import pytest

PORTS = ["Oslo", "Bergen", "Lisbon", "Porto", "Cadiz", "Genoa", "Split", "Varna"]
TIDES = {
    "name": "sea.get_tides",
    "description": "Get the tide times for a port.",
    "parameters": {
        "type": "dict",
        "properties": {
            "port": {"type": "string"},
            "days": {"type": "integer"},
            "type": {"type": "tuple", "items": {"type": "float"}},
        },
        "required": ["port"],
    },
}


@pytest.fixture
def folder(tmp_path):
    """Eight invented cases of the category `multiple`."""
    cases, answers = [], []
    for at, port in enumerate(PORTS):
        asked = f"Could you please find the tides at {port} for 2 days?"
        question = [[{"role": "user", "content": asked}]]
        cases.append({"id": f"multiple_{at}", "question": question, "function": [TIDES]})
        gold = {"sea.get_tides": {"port": [port], "days": [2], "type": [""]}}
        answers.append({"id": f"multiple_{at}", "ground_truth": [gold]})
    root = tmp_path / "data"
    for place, records in ((root, cases), (root / "possible_answer", answers[::-1])):
        place.mkdir()
        (place / "BFCL_v4_multiple.json").write_text("\n".join(map(json.dumps, records)))
    return root
