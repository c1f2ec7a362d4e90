import pytest

from toolshake.wire import CHAT, Call, Decision, Message, Tool


@pytest.fixture
def question():
    schema = {"type": "object", "properties": {"order_id": {"type": "string"}}}
    text = "Hello, could you please check whether the parcel for order W123 has already shipped?"
    tools = [Tool("get_order", "Look up the status of an order.", schema)]
    return CHAT.new_request("m", [Message("user", (text,))], tools, stream=True, store=True)


@pytest.fixture
def lookup():
    return Decision((Call("1", "get_order", '{"order_id": "W123"}'),))
