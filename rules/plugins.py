"""Rules written in Python, which a package offers under the entry point group `toolshake.rules`."""

from importlib.metadata import entry_points
from typing import Any

from .files import InputError
from .rule import PolicyRule, Rule

GROUP = "toolshake.rules"


def plugin_names() -> list[str]:
    return sorted(entry_points(group=GROUP).names)


def load_plugin(name: str) -> PolicyRule:
    """The installed rule of this name. Raises `InputError`."""
    entry = entry_points(group=GROUP)[name]
    try:
        return python_rule(name, entry.load(), entry.value)
    except (Exception, SystemExit) as error:
        problem = f"the plugin {entry.value} can't be loaded: {type(error).__name__}: {error}"
        raise InputError(name, problem) from None


def python_rule(id: str, check: Rule, source: str = "") -> PolicyRule:
    """A function as a rule. Its attributes may set `tools`, `message`, `action` and `undecided`."""
    if not callable(check):
        raise ValueError("a rule must be a function")
    tools: Any = getattr(check, "tools", "*")
    action: Any = getattr(check, "action", "block")
    undecided: Any = getattr(check, "undecided", action)
    if action not in ("block", "warn") or undecided not in ("block", "warn", "allow"):
        raise ValueError("`action` is block or warn, and `undecided` is block, warn or allow")
    return PolicyRule(
        id,
        check,
        (tools,) if isinstance(tools, str) else tuple(tools),
        str(getattr(check, "message", "")),
        action,
        undecided,
        source,
        judges_reply=not hasattr(check, "tools"),
    )
