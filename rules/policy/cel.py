"""CEL, behind one module.

The library cuts strings at NUL, raises on lone surrogates, has no integers beyond 64 bits and
returns its errors as truthy strings. Nothing reaches it unless `flaw` or `mended` has seen it, and
`Expression.evaluate` turns every error into `CelError`.
"""

# pyright: reportMissingTypeStubs=false

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_bindings, ext_lists, ext_math, ext_optional, ext_strings

from ...wire.jsonio import as_list, as_obj
from ..wording import clip, quote, suggestion
from .numbers import LITERAL, MIXED, mixing
from .values import leaves

_T = cel.Type
_VARIABLES = {"args": _T.DYN, "tool": _T.STRING, "history": _T.DYN, "now": _T.TIMESTAMP}
_LOOKUP = [[_T.STRING], [_T.STRING, _T.MAP], [_T.LIST], [_T.LIST, _T.MAP]]
_FUNCTIONS = {
    "latest": (_T.DYN, _LOOKUP),
    "results": (_T.DYN, _LOOKUP),
    "calls": (_T.DYN, _LOOKUP),
    "sum": (_T.DYN, [[_T.LIST]]),
    "date": (_T.TIMESTAMP, [[_T.STRING]]),
}
_STANDARD = (
    "size has all exists exists_one map filter contains startsWith endsWith matches timestamp "
    "duration int double string lowerAscii upperAscii trim split join replace distinct flatten "
    "sort orValue"
)
_KEYWORDS = "true false null in as if else for let return var while function import package type"
RESERVED = frozenset([*_VARIABLES, *_KEYWORDS.split(), "math", "cel", "lists", "optional"])
HISTORY_KEYS = ("calls", "user", "agent", "messages")

_UNSAFE = re.compile("[\0\ud800-\udfff]")
_LITERAL = re.compile(LITERAL)
_REFERENCE = re.compile(r"(?<![\w.?])([A-Za-z_]\w*)\b(?:\s*\.\??\s*(\w+)\b(?!\s*\())?")
_LOOKED_UP = re.compile(r"""\b(?:latest|results|calls)\(\s*(\[[^\]]*\]|"[^"]*"|'[^']*')""")
_PATTERN = re.compile(rf"\.matches\(\s*({_LITERAL.pattern})\s*\)")
_COMPLAINT = re.compile(r"<input>:(-?\d+):-?\d+: (.*)")


class CelError(Exception):
    """A fault in an expression or its evaluation. `line` counts from 0 within the expression."""

    def __init__(self, problem: str, line: int = 0) -> None:
        super().__init__(problem)
        self.line = line


@dataclass(frozen=True, slots=True)
class Expression:
    """`reads` has each name that it uses, with the fields taken from it; "" is the whole value."""

    text: str
    reads: Mapping[str, tuple[str, ...]]
    tools: tuple[str, ...]
    calls_ours: bool
    _env: cel.Env
    _program: cel.Expression
    _mixing: cel.Expression | None = None  # slower, so only for where integers meet decimals

    @property
    def kind(self) -> cel.Type:
        """How to declare its value. The library takes a time only under its own type."""
        kind = self._program.return_type()
        return kind if kind in (_T.TIMESTAMP, _T.DURATION) else _T.DYN

    def evaluate(self, data: Mapping[str, Any], functions: Sequence[cel.Function] = ()) -> Any:
        try:
            activation = self._env.Activation(data, functions)
            value = self._program.eval(activation)
            if self._mixing and value.type() == _T.ERROR and MIXED.search(str(value.value())):
                value = self._mixing.eval(activation)
            if value.type() != _T.ERROR:
                return value.plain_value()
            problem = str(value.value())
        except RuntimeError as error:
            problem = str(error)
        raise CelError(clip(re.sub(r"^[A-Z_]+: | \[[A-Z_]+\]$", "", problem), 200))


class Compiler:
    """Compiles expressions that may use these named values."""

    def __init__(self, names: Mapping[str, Expression]) -> None:
        self._variables = {**{name: each.kind for name, each in names.items()}, **_VARIABLES}
        self._env = cel.NewEnv(
            variables=self._variables,
            extensions=[
                ext_strings.ExtStrings(),
                ext_optional.ExtOptional(),
                ext_lists.ExtLists(),
                ext_math.ExtMath(),
                ext_bindings.ExtBindings(),
            ],
            functions=[
                cel.FunctionDecl(
                    name, [cel.Overload(f"{name}_{n}", gives, each) for n, each in enumerate(takes)]
                )
                for name, (gives, takes) in _FUNCTIONS.items()
            ],
        )

    def compile(self, text: str, *, condition: bool = False) -> Expression:
        """Raises `CelError`, with a suggestion where there is one."""
        if problem := flaw(text):
            raise CelError(f"the expression holds {problem}")
        try:
            program = self._env.compile(text)
            mixed = self._with_mixed_numbers(text) if re.search(r"[-+*/]", text) else None
        except RuntimeError as error:
            mixed = self._with_mixed_numbers(text) if MIXED.search(str(error)) else None
            if mixed is None:
                raise self._explained(str(error), text) from None
            program = mixed
        if condition and program.return_type() not in (_T.BOOL, _T.DYN):
            kind = program.return_type().name().lower()
            raise CelError(f"this gives {kind}, not true or false. Compare it with something.")
        reads: dict[str, tuple[str, ...]] = {}
        for name, field in _REFERENCE.findall(_LITERAL.sub('""', text)):
            if name in self._variables and field not in reads.get(name, ()):
                reads[name] = (*reads.get(name, ()), field)
        for key in reads.get("history", ()):
            if key and key not in HISTORY_KEYS:
                hint = suggestion(key, HISTORY_KEYS) or f" It has {', '.join(HISTORY_KEYS)}."
                raise CelError(f"history has no {quote(key)}.{hint}")
        for pattern in _PATTERN.findall(text):
            probe = self._env.compile(f'"".matches({pattern})')
            Expression(pattern, {}, (), False, self._env, probe).evaluate({})
        tools = [name[1:-1] for each in _LOOKED_UP.findall(text) for name in _LITERAL.findall(each)]
        ours = any(name in text for name in _FUNCTIONS)
        shown = " ".join(text.split())
        return Expression(shown, reads, tuple(tools), ours, self._env, program, mixed)

    def _with_mixed_numbers(self, text: str) -> cel.Expression | None:
        with suppress(RuntimeError):
            return self._env.compile(mixing(text))
        return None

    def _explained(self, complaint: str, text: str) -> CelError:
        found = _COMPLAINT.search(complaint)
        if not found:
            return CelError(f"not valid CEL: {clip(' '.join(complaint.split()), 200)}")
        line, problem = max(int(found[1]) - 1, 0), found[2]
        if unknown := re.match(r"undeclared reference to '\.?(\w+)", problem):
            known = [*self._variables, *_FUNCTIONS, *_STANDARD.split()]
            hint = suggestion(unknown[1], known) or f" For an argument, write args.{unknown[1]}."
            return CelError(f"unknown name {quote(unknown[1])}.{hint}", line)
        slip = re.search(r"\b(?:and|or|not)\b|(?<![=!<>])=(?!=)", _LITERAL.sub("", text))
        right = {"and": "&&", "or": "||", "not": "!", "=": "=="}
        hint = f" Write {right[slip[0]]} for {quote(slip[0])}." if slip else ""
        return CelError(f"not valid CEL: {clip(problem, 120)}, in {quote(text)}.{hint}", line)


def bind(implementations: Mapping[str, Callable[..., Any]]) -> list[cel.Function]:
    """Our functions, for the evaluations that judge one call."""
    return [
        cel.Function(name, each, False, implementations[name], gives)
        for name, (gives, takes) in _FUNCTIONS.items()
        for each in takes
    ]


def flaw(value: Any) -> str:
    """What in the value CEL would misread, or an empty string."""
    for leaf in leaves(value, keys=True):
        if isinstance(leaf, str) and (found := _UNSAFE.search(leaf)):
            return "a NUL character" if found[0] == "\0" else "a lone surrogate"
        if isinstance(leaf, int) and not _fits(leaf):
            return "an integer beyond 64 bits"
    return ""


def mended(value: Any) -> Any:
    """The value as CEL can read it whole.

    A character that it can't hold becomes U+FFFD. A huge integer becomes its digits, which equal
    no number and make arithmetic fail.
    """
    kind: type[Any] = type(value)  # pyright: ignore[reportUnknownVariableType]
    if kind is str:
        return _UNSAFE.sub("\ufffd", value)
    if kind is dict:
        return {mended(key): mended(item) for key, item in as_obj(value).items()}
    if kind is list:
        return [mended(item) for item in as_list(value)]
    return str(value) if kind is int and not _fits(value) else value


def _fits(number: int) -> bool:
    return -(2**63) <= number < 2**63
