"""The shop's tools. Each returns the record that it read or changed. Money is rounded to cents."""

from collections import Counter
from typing import Annotated, Literal, get_args

from ...wire import Obj
from .common import calculate as calculate
from .common import transfer_to_human_agents as transfer_to_human_agents
from .state import Db, ToolError, find, readonly

Reason = Literal["no longer needed", "ordered by mistake"]
UserId = Annotated[str, "The customer's id, like 'ann_lee_1234'."]
OrderId = Annotated[str, "The order's id with its '#', like '#W0000000'."]
MethodId = Annotated[str, "Id of a payment method in the customer's profile."]
ItemIds = Annotated[list[str], "Ids of items in the order. Repeat an id for each unit."]
NewItemIds = Annotated[list[str], "For each of item_ids, in order, a variant of the same product."]
Address1 = Annotated[str, "First line of the address, like '12 Main Street'."]
Address2 = Annotated[str, "Second line of the address, like 'Suite 3', or an empty string."]
City = Annotated[str, "The city."]
Region = Annotated[str, "The state's code, like 'CA'."]
Country = Annotated[str, "The country, like 'USA'."]
Zip = Annotated[str, "The zip code, like '12345'."]


def find_user_id_by_email(db: Db, email: Annotated[str, "The customer's email address."]) -> str:
    """Find a customer's id from their email address."""
    for id, user in readonly(db["users"]).items():
        if user["email"].lower() == email.lower():
            return id
    raise ToolError("user not found")


def find_user_id_by_name_zip(
    db: Db,
    first_name: Annotated[str, "Given name."],
    last_name: Annotated[str, "Family name."],
    zip: Zip,
) -> str:
    """Find a customer's id from their name and zip code."""
    wanted = first_name.lower(), last_name.lower(), zip
    for id, user in readonly(db["users"]).items():
        name = user["name"]
        if (
            name["first_name"].lower(),
            name["last_name"].lower(),
            user["address"]["zip"],
        ) == wanted:
            return id
    raise ToolError("user not found")


def get_user_details(db: Db, user_id: UserId) -> Obj:
    """Read a customer's profile, with payment methods and order ids."""
    return find(db["users"], user_id, "user")


def get_order_details(db: Db, order_id: OrderId) -> Obj:
    """Read one order, with its status and items."""
    return find(db["orders"], order_id, "order")


def get_product_details(
    db: Db, product_id: Annotated[str, "The product's id, which is not an item's id."]
) -> Obj:
    """Read a product and all its variants."""
    return find(db["products"], product_id, "product")


def get_item_details(
    db: Db, item_id: Annotated[str, "The item's id, which is not a product's id."]
) -> Obj:
    """Read an item: one variant of a product, with its price and availability."""
    for product in readonly(db["products"]).values():
        if item_id in product["variants"]:
            return product["variants"][item_id]
    raise ToolError("item not found")


def list_all_product_types(db: Db) -> dict[str, str]:
    """List the name and id of every product."""
    return dict(sorted((p["name"], p["product_id"]) for p in readonly(db["products"]).values()))


def cancel_pending_order(
    db: Db, order_id: OrderId, reason: Annotated[Reason, "Why the customer cancels."]
) -> Obj:
    """Cancel a pending order and refund its payments."""
    order = _order(db, order_id, "pending")
    if reason not in get_args(Reason):
        raise ToolError("the reason must be 'no longer needed' or 'ordered by mistake'")
    for payment in _payments(order):
        _transact(db, order, "refund", payment["amount"], payment["payment_method_id"])
    order.update(status="cancelled", cancel_reason=reason)
    return order


def modify_pending_order_address(
    db: Db,
    order_id: OrderId,
    address1: Address1,
    address2: Address2,
    city: City,
    state: Region,
    country: Country,
    zip: Zip,
) -> Obj:
    """Change where a pending order is sent."""
    order = _order(db, order_id, "pending", exactly=False)
    order["address"] = _address(address1, address2, city, country, state, zip)
    return order


def modify_user_address(
    db: Db,
    user_id: UserId,
    address1: Address1,
    address2: Address2,
    city: City,
    state: Region,
    country: Country,
    zip: Zip,
) -> Obj:
    """Change the default address in a customer's profile."""
    user = find(db["users"], user_id, "user")
    user["address"] = _address(address1, address2, city, country, state, zip)
    return user


def modify_pending_order_payment(db: Db, order_id: OrderId, payment_method_id: MethodId) -> Obj:
    """Pay for a pending order with another method, and refund the first."""
    order = _order(db, order_id, "pending", exactly=False)
    method = _method(db, order, payment_method_id)
    if len(order["payment_history"]) != 1 or not _payments(order):
        raise ToolError("the order must have exactly one payment")
    [first] = order["payment_history"]
    if first["payment_method_id"] == payment_method_id:
        raise ToolError("the new payment method must differ from the current one")
    _check_balance(method, first["amount"])
    _transact(db, order, "payment", first["amount"], payment_method_id)
    _transact(db, order, "refund", first["amount"], first["payment_method_id"])
    return order


def modify_pending_order_items(
    db: Db,
    order_id: OrderId,
    item_ids: ItemIds,
    new_item_ids: NewItemIds,
    payment_method_id: MethodId,
) -> Obj:
    """Swap items of a pending order for other variants, and settle the difference. Works once."""
    order = _order(db, order_id, "pending")
    swaps, difference = _swaps(db, order, item_ids, new_item_ids, payment_method_id)
    if any(item["item_id"] == variant["item_id"] for item, variant in swaps):
        raise ToolError("a new item must differ from the one that it replaces")
    kind = "payment" if difference > 0 else "refund"
    _transact(db, order, kind, abs(difference), payment_method_id)
    for item, variant in swaps:
        item.update({key: variant[key] for key in ("item_id", "price", "options")})
    order["status"] = "pending (item modified)"
    return order


def exchange_delivered_order_items(
    db: Db,
    order_id: OrderId,
    item_ids: ItemIds,
    new_item_ids: NewItemIds,
    payment_method_id: MethodId,
) -> Obj:
    """Ask to exchange items of a delivered order for variants of the same products. Works once."""
    order = _order(db, order_id, "delivered")
    _, difference = _swaps(db, order, item_ids, new_item_ids, payment_method_id)
    order.update(
        status="exchange requested",
        exchange_items=sorted(item_ids),
        exchange_new_items=sorted(new_item_ids),
        exchange_payment_method_id=payment_method_id,
        exchange_price_difference=difference,
    )
    return order


def return_delivered_order_items(
    db: Db, order_id: OrderId, item_ids: ItemIds, payment_method_id: MethodId
) -> Obj:
    """Ask to return items of a delivered order, for a refund. Works once."""
    order = _order(db, order_id, "delivered")
    original = payment_method_id == order["payment_history"][0]["payment_method_id"]
    if _method(db, order, payment_method_id)["source"] != "gift_card" and not original:
        raise ToolError("the refund must go to the original payment method or to a gift card")
    _items(order, item_ids)
    order.update(
        status="return requested",
        return_items=sorted(item_ids),
        return_payment_method_id=payment_method_id,
    )
    return order


def _order(db: Db, order_id: str, status: str, *, exactly: bool = True) -> Obj:
    order = find(db["orders"], order_id, "order")
    if not (order["status"] == status if exactly else status in order["status"]):
        raise ToolError(f"the order's status is '{order['status']}', not '{status}'")
    return order


def _address(*values: str) -> Obj:
    keys = ("address1", "address2", "city", "country", "state", "zip")
    return dict(zip(keys, values, strict=True))


def _items(order: Obj, item_ids: list[str]) -> list[Obj]:
    """The order's own entries, a different one for each time that an id is listed."""
    taken: Counter[str] = Counter()
    found: list[Obj] = []
    for id in item_ids:
        units = [item for item in order["items"] if item["item_id"] == id]
        if taken[id] >= len(units):
            raise ToolError(f"item {id} is not in the order as often as it is listed")
        found.append(units[taken[id]])
        taken[id] += 1
    return found


def _swaps(
    db: Db, order: Obj, item_ids: list[str], new_item_ids: list[str], method_id: str
) -> tuple[list[tuple[Obj, Obj]], float]:
    """Each item with its replacement, and the price difference, which the method can pay."""
    items = _items(order, item_ids)
    if len(item_ids) != len(new_item_ids):
        raise ToolError("item_ids and new_item_ids must be equally long")
    swaps: list[tuple[Obj, Obj]] = []
    for item, id in zip(items, new_item_ids, strict=True):
        variant = find(db["products"][item["product_id"]]["variants"], id, f"variant {id}")
        if not variant["available"]:
            raise ToolError(f"variant {id} is not available")
        swaps.append((item, variant))
    difference = _cents(sum(variant["price"] - item["price"] for item, variant in swaps))
    _check_balance(_method(db, order, method_id), difference)
    return swaps, difference


def _payments(order: Obj) -> list[Obj]:
    return [entry for entry in order["payment_history"] if entry["transaction_type"] == "payment"]


def _method(db: Db, order: Obj, method_id: str) -> Obj:
    return find(db["users"][order["user_id"]]["payment_methods"], method_id, "payment method")


def _check_balance(method: Obj, amount: float) -> None:
    if method["source"] == "gift_card" and method["balance"] < amount:
        raise ToolError("gift card balance is not enough")


def _transact(db: Db, order: Obj, kind: str, amount: float, method_id: str) -> None:
    method = _method(db, order, method_id)
    if method["source"] == "gift_card":
        method["balance"] = _cents(method["balance"] + (amount if kind == "refund" else -amount))
    entry = {"transaction_type": kind, "amount": amount, "payment_method_id": method_id}
    order["payment_history"].append(entry)


def _cents(amount: float) -> float:
    # Adding 0.0 turns -0.0, which prints differently, into 0.0.
    return round(amount, 2) + 0.0
