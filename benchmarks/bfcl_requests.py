"""A seeded sample of BFCL cases as request bodies, one per line.

python benchmarks/bfcl_requests.py BFCL_FOLDER COUNT MODEL > requests.jsonl
"""

import json
import random
import sys
from pathlib import Path
from typing import Any

from toolshake.wire import CHAT, Message, Request, Tool

CATEGORIES = ("simple_python", "multiple", "parallel", "live_simple")
TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}


def converted(schema: dict[str, Any]) -> dict[str, Any]:
    kind = schema.get("type", "string")
    result = {**schema, "type": TYPES.get(kind, kind)}
    if "properties" in schema:
        result["properties"] = {key: converted(part) for key, part in schema["properties"].items()}
    if "items" in schema:
        result["items"] = converted(schema["items"])
    return result


def sample(folder: Path, count: int, model: str) -> list[Request]:
    files = [folder / f"BFCL_v4_{category}.json" for category in CATEGORIES]
    cases = [json.loads(line) for file in files for line in file.read_bytes().splitlines()]
    return [
        CHAT.new_request(
            model,
            [Message(said["role"], (said["content"],)) for said in case["question"][0]],
            [
                Tool(
                    tool["name"].replace(".", "_"),
                    tool["description"],
                    converted(tool["parameters"]),
                )
                for tool in case["function"]
            ],
        )
        for case in random.Random(0).sample(cases, count)
    ]


if __name__ == "__main__":
    for request in sample(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3]):
        print(request.encode().decode())
