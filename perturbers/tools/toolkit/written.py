"""Related tools from a model, in two steps: related requests, then a tool for each.

This is the toolkit expansion of Rabinovich and Anaby-Tavor, "On the Robustness of Agentic Function
Calling" (2025). Its third step, dropping duplicates, is the caller's.
"""

import asyncio
import re
from collections.abc import Sequence

import structlog

from ....upstream import UpstreamError
from ....wire import Tool
from ....wire.jsonio import as_list, as_obj, dumps, loads_strict
from ...contract import Writer
from .pool import read_tool

log = structlog.get_logger()

_SPARE = 2  # since some will be duplicates
_MAX_REQUESTS = 12
_MAX_SHOWN = 40
_MAX_ANSWER_CHARS = 8000
_BULLET = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s*")

_REQUESTS = (
    "You are shown an assistant's tools, and perhaps a user's request. Write {count} other "
    "requests that a user might make in the same domain. Each must need something that none of "
    "these tools does, and must not ask for what the user asked. Answer with one request on each "
    "line, and nothing else."
)
_TOOL = (
    "Write the definition of one tool that serves the request below and nothing more. Name it in "
    "the style of the example. Answer with one JSON object and nothing else. Its keys are `name`, "
    "`description` (one sentence) and `parameters` (a JSON Schema of type object)."
)


async def write_tools(
    writer: Writer, real: Sequence[Tool], asked: str, wanted: int, seed: int
) -> list[Tool]:
    """Valid tools, perhaps fewer than wanted, and none if the writer fails."""
    count = min(wanted + _SPARE, _MAX_REQUESTS)
    shown = "\n".join(f"- {tool.name}: {tool.description[:200]}" for tool in real[:_MAX_SHOWN])
    text = f"Tools:\n{shown}" + (f"\n\nRequest: {asked}" if asked else "")
    answer = await _ask(writer, _REQUESTS.format(count=count), text, seed)
    lines = (_BULLET.sub("", line).strip(' ",') for line in answer.splitlines())
    related = dict.fromkeys(line for line in lines if " " in line and not line.endswith(":"))
    example = dumps({"name": real[0].name, "description": real[0].description[:200]}).decode()
    answers = await asyncio.gather(
        *(
            _ask(writer, _TOOL, f"Example: {example}\n\nRequest: {request}", seed)
            for request in list(related)[:count]
        )
    )
    tools = [tool for tool in map(_tool_in, answers) if tool]
    if len(tools) < wanted:
        log.warning("the writer gave too few distractors", valid=len(tools), wanted=wanted)
    return tools


async def _ask(writer: Writer, instruction: str, text: str, seed: int) -> str:
    try:
        return (await writer.write(instruction, text, seed=seed))[:_MAX_ANSWER_CHARS]
    except UpstreamError:
        return ""  # the writer has logged why


def _tool_in(answer: str) -> Tool | None:
    """Models put fences and remarks around their JSON."""
    try:
        tool = read_tool(loads_strict(answer[answer.find("{") : answer.rfind("}") + 1]))
    except ValueError:
        return None
    schema = as_obj(tool.schema)
    declared = as_obj(schema.get("properties"))
    whole = all(name in declared for name in as_list(schema.get("required")))
    return tool if tool.description and whole and b'"$ref"' not in dumps(schema) else None
