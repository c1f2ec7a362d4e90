"""Judging a model's reply, and noting the outcome in the exchange's record."""

from dataclasses import replace

from ..perturbers import Shaken
from ..store.record import Attempt, Exchange
from ..wire import Call, Decision, Reply
from .checker import Checker

BROKE_OFF = "the reply broke off"


class Judge:
    """Rules see the conversation that the model saw, with the agent's own tools and names."""

    def __init__(self, checker: Checker, shaken: Shaken, record: Exchange) -> None:
        self._checker = checker
        self._shaken = shaken
        self._record = record
        request = shaken.request
        if shaken.distractors:
            request = request.with_tools(
                [t for t in request.tools if t.name not in shaken.distractors]
            )
        self._request = request.with_renamed(shaken.renamed) if shaken.renamed else request
        self.first: Reply | None = None

    async def judge(self, reply: Reply) -> Attempt:
        """One attempt covers all choices of the reply, and numbers their calls through."""
        self.first = self.first or reply
        attempt = Attempt(Decision(text=reply.decision.text, cut_off=reply.decision.cut_off))
        for choice in reply.choices:
            attempt = _joined(attempt, await self._judge_choice(choice))
        record = self._record
        record.attempts.append(attempt)
        record.usage += reply.usage
        record.model = reply.model or record.model
        record.response_id = reply.id
        if reply.unread:
            record.note_unchecked(reply.unread)
        return attempt

    async def _judge_choice(self, said: Decision) -> Attempt:
        distractors = self._shaken.distractors
        picks = {at: call.name for at, call in enumerate(said.calls) if call.name in distractors}
        decision = replace(said, calls=tuple(map(self._real, said.calls)))
        verdict = await self._checker.check(self._request, decision)
        self._record.note_unchecked(*verdict.unchecked)
        findings = tuple(finding for finding in verdict.findings if finding.call not in picks)
        return Attempt(decision, findings, picked=tuple(picks.values()))

    def _real(self, call: Call) -> Call:
        name = self._shaken.renamed.get(call.name)
        return replace(call, name=name) if name and not call.namespace else call


def _joined(first: Attempt, second: Attempt) -> Attempt:
    before, after = first.decision.calls, second.decision.calls
    moved = tuple(
        finding if finding.call is None else replace(finding, call=finding.call + len(before))
        for finding in second.findings
    )
    return Attempt(
        replace(first.decision, calls=before + after),
        first.findings + moved,
        picked=first.picked + second.picked,
    )
