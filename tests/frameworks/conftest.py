import pytest

from toolshake.testing.scripted import calling
from toolshake.wire import Decision

POLICY = """
rules:
  - id: look-before-refund
    tools: [refund]
    after: {tool: get_order, same: [order_id]}
    message: Look the order up before you refund it.
"""


class Shop:
    """Two tools behind an enforcing proxy, and a model that needs a retry and then a repair."""

    question = "Refund order A7."

    def __init__(self, rig, model):
        self.url, self._rig, self._model = rig.url, rig, model
        self.ran = []

        def get_order(order_id: str) -> str:
            """Look an order up."""
            self.ran.append(("get_order", order_id))
            return "delivered, 40 paid"

        def refund(order_id: str, amount: int) -> str:
            """Pay an order back."""
            self.ran.append(("refund", order_id, amount))
            return "refunded"

        self.tools = [get_order, refund]
        model.play(
            calling("refund", {"order_id": "A7", "amount": 999}, text="At once.", id="c1"),
            calling("get_order", {"order_id": "A7"}, text="Let me look.", id="c2"),
            calling("refund", '```json\n{"order_id": "A7", "amount": "40"}\n```', id="c3"),
            Decision(text="Refunded."),
        )

    def check(self, answer, *, api, stream):
        """The agent ran only the good calls, and never learnt of the first."""
        assert answer == "Refunded."
        assert self.ran == [("get_order", "A7"), ("refund", "A7", 40)]
        asked = [seen.request for seen in self._model.seen]
        assert [(request.api.name, request.stream) for request in asked] == [(api, stream)] * 4
        assert "Look the order up before you refund it." in asked[1].messages[-1].text
        assert "c1" not in [call.id for turn in asked[3].messages for call in turn.calls]
        assert [len(exchange.attempts) for exchange in self._rig.exchanges] == [2, 1, 1]


@pytest.fixture
def shop(start_proxy, model, tmp_path, monkeypatch):
    for name in ("LANGSMITH_TRACING", "LANGCHAIN_TRACING_V2"):
        monkeypatch.setenv(name, "false")
    (tmp_path / "policy.yaml").write_text(POLICY)
    return Shop(start_proxy(mode="enforce", rules=[str(tmp_path / "policy.yaml")]), model)
