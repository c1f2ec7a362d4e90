"""Runs the rules over one decision."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from ..wire import Call, Decision, Message, Request
from .builtin import BUILTIN
from .rule import Conversation, Deadline, OutOfTime, Rule, Unchecked
from .settings import GuardSettings
from .verdict import Finding, Verdict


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
    ) -> Verdict:
        """Judge a decision. This never raises: a check that fails is named in `unchecked`.

        `history` replaces the request's messages, where the caller knows more.
        """
        conversation = Conversation(request, decision, Deadline(budget_s), history)
        findings: list[Finding] = []
        unchecked: dict[str, None] = {}
        for index, call in [*enumerate(decision.calls), (None, None)]:
            for name in self._rules:
                try:
                    # `extend` keeps what a rule found before it gave up.
                    findings.extend(self._run(name, index, call, conversation))
                except OutOfTime:
                    return Verdict(tuple(findings), (*unchecked, "out of time"), out_of_time=True)
                except Unchecked as reason:
                    unchecked[str(reason)] = None
                except Exception as error:
                    unchecked[f"rule {name} crashed ({type(error).__name__})"] = None
        return Verdict(tuple(findings), tuple(unchecked))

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
