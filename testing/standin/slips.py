"""The mistakes that real models make when they write a call down."""

import json
from collections.abc import Collection
from random import Random

from ...wire import Obj, Tool
from ...wire.jsonio import as_list, as_obj


def slip(tool: Tool, arguments: Obj, taken: Collection[str], random: Random) -> tuple[str, str]:
    """The call's name and arguments with one mistake. `taken` names the tools that exist."""
    schema = as_obj(tool.schema)
    properties = as_obj(schema.get("properties"))
    edits: list[Obj] = []
    for name, value in arguments.items():
        options = as_list(as_obj(properties.get(name)).get("enum"))
        # Slips of form are listed twice: models make them more often than the others.
        if type(value) in (int, float):
            edits += [{**arguments, name: str(value)}] * 2
        elif isinstance(value, str) and options and value.swapcase() not in options:
            edits += [{**arguments, name: value.swapcase()}] * 2
        if name in as_list(schema.get("required")):
            edits.append({key: kept for key, kept in arguments.items() if key != name})
    text = json.dumps(arguments)
    slips = [(tool.name, json.dumps(edit)) for edit in edits]
    slips.append((tool.name, f"```json\n{text}\n```"))
    invented = f"{tool.name[:56]}_{random.choice(('info', 'tool', 'request'))}"
    if invented not in taken:
        slips.append((invented, text))
    return random.choice(slips)
