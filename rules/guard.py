"""Runs the rules over one decision."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from ..wire import Call, Decision, Message, Request
from .builtin import BUILTIN
from .rule import Conversation, Deadline, OutOfTime, Rule, Unchecked
from .settings import GuardSettings
from .verdict import Finding, Verdict

_CLEAN = Verdict()


class Guard:
    """The built-in rules, then any `extra` ones by id. One guard may serve many threads."""

    def __init__(
        self, settings: GuardSettings | None = None, *, extra: Mapping[str, Rule] | None = None
    ) -> None:
        self.settings = settings or GuardSettings()
        if taken := sorted(BUILTIN.keys() & (extra or {}).keys()):
            raise ValueError(f"{taken[0]!r} is the id of a built-in rule")
        self._rules = {**BUILTIN, **(extra or {})}

    def check(
        self,
        request: Request,
        decision: Decision,
        *,
        history: Sequence[Message] | None = None,
        budget_s: float = 1.0,
        tools_known: bool = True,
    ) -> Verdict:
        """Judge a decision. This never raises: a check that fails is named in `unchecked`.

        `history` replaces the request's messages, where the caller knows more. Without
        `tools_known`, as for a log that lists none, no tool is called unknown.
        """
        conversation = Conversation(request, decision, Deadline(budget_s), history, tools_known)
        calls = decision.calls
        findings: list[Finding] = []
        unchecked: dict[str, None] = {}
        missed: set[int | None] = set()
        out_of_time = False
        # Rule by rule, so that one call's slow schema can't use up the time of the quick checks.
        for name in self._rules:
            for index, call in chain(enumerate(calls), [(None, None)]):
                try:
                    # `extend` keeps what a rule found before it gave up.
                    findings.extend(self._run(name, index, call, conversation))
                except Exception as error:
                    crash = f"rule {name} crashed ({type(error).__name__})"
                    unchecked[str(error) if isinstance(error, Unchecked) else crash] = None
                    missed.add(index)
                    if isinstance(error, OutOfTime):
                        out_of_time = True
                        missed.update(range(len(calls) if index is None else index, len(calls)))
                        break
        if not findings and not unchecked:
            return _CLEAN
        findings.sort(key=lambda finding: len(calls) if finding.call is None else finding.call)
        indexes = tuple(sorted(index for index in missed if index is not None))
        return Verdict(tuple(findings), tuple(unchecked), out_of_time, indexes)

    def _run(
        self, name: str, index: int | None, call: Call | None, conversation: Conversation
    ) -> Iterator[Finding]:
        if call:
            if self.settings.level(name, call.name) == "off":
                return
            conversation.deadline.remaining_s()
        for finding in self._rules[name](call, conversation):
            if call:
                finding = replace(finding, tool=call.name, call=index)
            level = self.settings.level(name, finding.tool)
            if level != "off":
                yield replace(finding, action="warn") if level == "warn" else finding
