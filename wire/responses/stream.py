"""Assembling a Responses stream.

A call's arguments come in four places, which a server may get out of step. The latest that isn't
empty counts: the final output, then the finished item, the arguments' `done` event, the deltas.
"""

from ..jsonio import Obj, arguments_text, as_int, as_list, as_obj, as_text, join_fragments, omit
from ..slots import Slot, SlotAssembler
from ..view import Reply
from .items import NAMED_CALLS, is_call, kind_of
from .reply import output_of, read_reply

ENDINGS = ("response.completed", "response.incomplete", "response.failed", "response.cancelled")
_ARGUMENT_EVENTS = {name: (kind, key) for kind, (key, name) in NAMED_CALLS.items()}
# A delta's type, with the key in the item that it adds to. Text goes by its `content_index`.
_DELTAS: dict[str, str | None] = {f"{name}.delta": key for key, name in NAMED_CALLS.values()}
_DELTAS["response.output_text.delta"] = None


class ResponsesAssembler(SlotAssembler):
    def __init__(self) -> None:
        super().__init__()
        self._head: Obj = {"status": "in_progress"}
        self._by_index: dict[int, Slot] = {}
        self._by_id: dict[str, Slot] = {}
        self._final: list[Obj] = []
        self._glimpsed: dict[str, Obj] = {}  # calls in a snapshot of the unfinished response

    def _add_delta(self, payload: Obj) -> bool:
        try:
            index, text = payload["output_index"], payload["delta"]
            slot, key = self._by_index[index], _DELTAS[payload["type"]]
            if key is None and type(key := payload["content_index"]) is not int:
                return False
            fragments = slot.deltas[key]
            is_own = type(index) is int and payload["item_id"] == slot.item["id"]
        except (KeyError, TypeError):
            return False
        if not is_own or type(text) is not str or "response" in payload or "item" in payload:
            return False
        fragments.append(text)
        self.current = slot
        return True

    def _place(self, kind: str, payload: Obj) -> Slot | None:
        if "response" in payload:
            self._add_snapshot(kind, as_obj(payload["response"]))
            self._refuse_calls_in(omit(payload, "response"), is_call)
            if "_call" in kind:
                self._give_up("an event of a call came with a whole response")
            return None
        if item := as_obj(payload.get("item")):
            return self._add_item(kind, payload, item)
        slot = self._find(payload, as_text(payload.get("item_id")))
        name, _, step = kind.rpartition(".")
        if name in _ARGUMENT_EVENTS:
            call_kind, key = _ARGUMENT_EVENTS[name]
            if slot is None or kind_of(slot.item) != call_kind:
                slot = self._open(payload, {"type": call_kind, "id": payload.get("item_id")})
            if step == "delta":
                slot.add(key, arguments_text(payload.get("delta")))
            elif whole := arguments_text(payload.get(key)):
                slot.deltas[key] = [whole]
        elif "_call" in name and (slot is None or "_call" not in kind_of(slot.item)):
            self._give_up("an event of a call came before its item")
        elif slot is None:
            self._refuse_calls_in(payload, is_call)
        elif kind == "response.output_text.delta":
            slot.add(as_int(payload.get("content_index")), payload.get("delta"))
        return slot

    def _add_snapshot(self, kind: str, response: Obj) -> None:
        if not isinstance(response.get("output") or [], list):
            self._give_up("a response's output is not a list")
        self._head |= omit(response, "output")
        items = output_of(response)
        if kind in ENDINGS:
            self._head["status"] = response.get("status") or kind.removeprefix("response.")
            self._final = items
        else:
            self._glimpsed |= {_identity(item): item for item in items if is_call(item)}

    def _add_item(self, kind: str, payload: Obj, item: Obj) -> Slot:
        slot = self._find(payload, as_text(item.get("id")))
        opens = kind == "response.output_item.added"
        if slot is None or opens or not _fits(slot, item) or _is_another(slot, item):
            slot = self._open(payload, item)
        if kind == "response.output_item.done":
            _settle(slot, item)
        return slot

    def _open(self, payload: Obj, item: Obj) -> Slot:
        slot = Slot(item, is_call(item))
        self.slots.append(slot)
        self._by_id[as_text(item.get("id"))] = slot
        if type(payload.get("output_index")) is int:
            self._by_index[payload["output_index"]] = slot
        return slot

    def _find(self, payload: Obj, item_id: str) -> Slot | None:
        """Servers reuse indexes, and some give an item a new id in every event."""
        index = payload.get("output_index")
        placed = self._by_index.get(index) if type(index) is int else None
        named = self._by_id.get(item_id) if item_id else None
        if placed and (named is None or placed.item.get("id") == item_id):
            return placed
        return named

    def _build(self) -> Reply:
        slots = self._in_final_order()
        known = {_identity(slot.item) for slot in slots}
        slots += [Slot(item, True) for key, item in self._glimpsed.items() if key not in known]
        self.built = [(slot, _finished(slot)) for slot in slots]
        for slot, item in self.built:
            slot.is_call = is_call(item)
        body = {**self._head, "output": [item for _, item in self.built]}
        return read_reply(body, left_open={at for at, s in enumerate(slots) if not s.closed})

    def _in_final_order(self) -> list[Slot]:
        """The slots, with what the final output adds. It may also leave streamed items out."""
        unmatched = dict.fromkeys(self.slots)
        by_identity: dict[str, list[Slot]] = {}
        for slot in reversed(self.slots):
            by_identity.setdefault(_identity(slot.item), []).append(slot)
        listed = {_identity(item) for item in self._final}
        ordered: list[Slot] = []
        for at, item in enumerate(self._final):
            same = by_identity.get(_identity(item))
            slot = same.pop() if same else None
            if slot is None and at < len(self.slots):
                there = self.slots[at]
                slot = None if _identity(there.item) in listed else there
            if slot is None or slot not in unmatched or not _fits(slot, item):
                slot = Slot(item, is_call(item))
            unmatched.pop(slot, None)
            _settle(slot, item)
            ordered.append(slot)
        return list(dict.fromkeys([*self.slots, *ordered])) if unmatched else ordered


def _identity(item: Obj) -> str:
    return f"{kind_of(item)} {as_text(item.get('call_id')) or as_text(item.get('id'))}"


def _fits(slot: Slot, item: Obj) -> bool:
    """A slot that may have passed as no call can never turn into one."""
    return kind_of(slot.item) == kind_of(item) and (slot.is_call or not is_call(item))


def _is_another(slot: Slot, item: Obj) -> bool:
    return slot.closed and _identity(slot.item) != _identity(item)


def _settle(slot: Slot, item: Obj) -> None:
    """Take a finished item in. What it leaves empty keeps its earlier value."""
    earlier = omit(_finished(slot), "status")
    slot.item = {**earlier, **{k: v for k, v in item.items() if v or k not in earlier}}
    slot.deltas, slot.closed = {}, True


def _finished(slot: Slot) -> Obj:
    item = dict(slot.item)
    parts: list[Obj] = []
    for key, fragments in slot.deltas.items():
        text = join_fragments(fragments)
        if isinstance(key, int):
            parts.append({"type": "output_text", "text": text, "annotations": []})
        elif text:
            item[key] = text
    if parts and not as_list(item.get("content")):
        item["content"] = parts
    return item
