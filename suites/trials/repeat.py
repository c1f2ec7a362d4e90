"""The command line that runs one trial again."""

import shlex
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import urlsplit

from .plan import DEFAULT_TIMEOUT_S, Trial

_URLS = ("upstream", "writer_url")
# The flags that bear on how a trial ends. Those on the report or on other trials are left out.
_KEPT = ("config", "mode", "now", "chaos_tools", "writer_model")


def repeater(flags: Mapping[str, Any]) -> Callable[[Trial], str]:
    """`flags` are the run's own, by their Python names, with the `command`."""
    words = ["toolshake", "run"]
    for name in (*_URLS, *_KEPT):
        if flags.get(name):
            words += ["--" + name.replace("_", "-"), _word(name, str(flags[name]))]
    for source in flags.get("rules") or ():
        words += ["--rules", _quote(source)]
    if flags["timeout"] != DEFAULT_TIMEOUT_S:
        words += ["--timeout", str(flags["timeout"])]
    if flags.get("forgive_picks"):
        words.append("--forgive-picks")
    command = " ".join(map(_quote, flags["command"]))

    def repeat(trial: Trial) -> str:
        chaos = ["--chaos", _quote(trial.arm)] if trial.chaos else []
        which = ["--seed", str(trial.seed), "--trial", str(trial.number)]
        return " ".join([*words, *chaos, *which, "--", command])

    return repeat


def _word(name: str, value: str) -> str:
    """A URL that may hold a credential is left for the user to supply."""
    if name in _URLS and ("@" in (url := urlsplit(value)).netloc or url.query):
        return f'"${name.upper()}"'
    return _quote(value)


def _quote(word: str) -> str:
    """On one printable line, so that what a terminal shows can be pasted into a shell."""
    if word.isprintable():
        return shlex.quote(word)
    data = word.encode(errors="surrogateescape")
    spelled = (chr(b) if 32 <= b < 127 and b not in b"'\\" else f"\\x{b:02x}" for b in data)
    return f"$'{''.join(spelled)}'"
