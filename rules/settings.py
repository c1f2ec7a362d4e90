"""The `builtin:` key of the configuration: how strict each built-in rule is, for which tools."""

from fnmatch import fnmatchcase
from typing import Annotated, Literal, TypeAlias

from pydantic import BaseModel, BeforeValidator, ConfigDict, field_validator

from ..wire.jsonio import as_obj


def _level(value: object) -> object:
    if value is False:  # YAML reads a bare `off` as false.
        return "off"
    return value.strip().lower() if isinstance(value, str) else value


def _by_tool(value: object) -> object:
    return as_obj(value) if type(value) is dict else {"*": value}  # pyright: ignore[reportUnknownArgumentType]


Level: TypeAlias = Annotated[Literal["block", "warn", "off"], BeforeValidator(_level)]
Levels: TypeAlias = Annotated[dict[str, Level], BeforeValidator(_by_tool)]


class GuardSettings(BaseModel):
    """For each rule a level, or a map from tool names and globs to levels.

    A tool's own name wins over globs, and a longer glob over a shorter one.
    """

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        populate_by_name=True,
        alias_generator=lambda name: name.replace("_", "-"),
    )

    unknown_tool: Levels = {}
    unparseable_arguments: Levels = {}
    schema_violation: Levels = {}
    tool_choice_ignored: Levels = {}
    call_as_text: Levels = {}

    @field_validator("call_as_text")
    @classmethod
    def _never_blocks(cls, levels: Levels) -> Levels:
        if "block" in levels.values():
            raise ValueError("text streams as it arrives, so this rule takes 'warn' or 'off'")
        return levels

    def level(self, rule: str, tool: str) -> Level | None:
        """The level set for this rule and tool, if there is one."""
        key = rule.replace("-", "_")
        levels: Levels = getattr(self, key) if key in _KEYS else {}
        if not levels or tool in levels:
            return levels.get(tool)
        globs = [glob for glob in levels if fnmatchcase(tool, glob)]
        return levels[max(globs, key=len)] if globs else None


_KEYS = frozenset(GuardSettings.model_fields)
