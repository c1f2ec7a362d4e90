"""An in-memory shop, and the tools that an agent has on it."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from typing import Any

from openai.types.chat import ChatCompletionFunctionToolParam

REASONS = ("ordered by mistake", "found cheaper", "too slow")


def _tool(name: str, description: str, **properties: object) -> ChatCompletionFunctionToolParam:
    parameters: dict[str, object] = {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }
    return {
        "type": "function",
        "function": {"name": name, "description": description, "parameters": parameters},
    }


_ORDER_ID = {"type": "string", "description": "The order's id, such as A-1000."}

TOOLS = [
    _tool("get_order", "Get the status of an order and where its parcel is.", order_id=_ORDER_ID),
    _tool(
        "find_orders",
        "List all purchases on a customer's account, by email.",
        email={"type": "string", "format": "email"},
    ),
    _tool(
        "cancel_order",
        "Cancel an order that has not shipped. Ask the customer to confirm first.",
        order_id=_ORDER_ID,
        reason={"type": "string", "enum": list(REASONS)},
    ),
    _tool(
        "refund_order",
        "Give money back for a damaged or broken item.",
        order_id=_ORDER_ID,
        amount={"type": "number", "description": "In dollars.", "exclusiveMinimum": 0},
    ),
    _tool(
        "reschedule_delivery",
        "Move the day on which an order is delivered.",
        order_id=_ORDER_ID,
        date={"type": "string", "format": "date", "description": "YYYY-MM-DD"},
    ),
]


class ShopError(Exception):
    """A request that the shop refuses. The message is meant for the model."""


@dataclass(slots=True)
class Order:
    order_id: str
    email: str
    item: str
    total: float
    status: str
    delivery: str
    refunded: float = 0


class Shop:
    def __init__(self, orders: Iterable[Order]) -> None:
        self.orders = {order.order_id: order for order in orders}
        self.tools: dict[str, Callable[..., Any]] = {
            tool["function"]["name"]: getattr(self, tool["function"]["name"]) for tool in TOOLS
        }

    def get_order(self, order_id: str) -> dict[str, Any]:
        return asdict(self._order(order_id))

    def find_orders(self, email: str) -> list[dict[str, Any]]:
        found = [order for order in self.orders.values() if order.email == email]
        if not found:
            raise ShopError(f"no customer has the email {email}")
        return [{"order_id": o.order_id, "item": o.item, "status": o.status} for o in found]

    def cancel_order(self, order_id: str, reason: str) -> dict[str, Any]:
        order = self._order(order_id)
        if reason not in REASONS:
            raise ShopError(f"the reason must be one of: {', '.join(REASONS)}")
        if order.status != "pending":
            raise ShopError(f"order {order_id} is {order.status}, so it can't be cancelled")
        order.status = "cancelled"
        return {"order_id": order_id, "status": order.status}

    def refund_order(self, order_id: str, amount: float) -> dict[str, Any]:
        order = self._order(order_id)
        left = order.total - order.refunded
        if not 0 < amount <= left:
            raise ShopError(f"the amount must be above 0 and at most {left:.2f}")
        order.refunded += amount
        return {"order_id": order_id, "refunded": order.refunded}

    def reschedule_delivery(self, order_id: str, date: str) -> dict[str, Any]:
        order = self._order(order_id)
        if order.status not in ("pending", "shipped"):
            raise ShopError(f"order {order_id} is already {order.status}")
        order.delivery = date
        return {"order_id": order_id, "delivery": date}

    def _order(self, order_id: str) -> Order:
        if order_id not in self.orders:
            raise ShopError(f"there is no order {order_id}")
        return self.orders[order_id]
