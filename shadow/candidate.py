"""The candidate: another model, which is asked what the agent's model was asked."""

from ..upstream import Client, Endpoint, Model, Target
from ..wire import Reply, Request
from ..wire.jsonio import as_list, as_obj
from .settings import ShadowSettings

# Where providers keep reasoning that only the model which wrote it accepts back.
_SEALED = ("encrypted_content", "thought_signature", "reasoning_details", "thinking_blocks")
_SEALED_DEPTH = 6


def open_candidate(settings: ShadowSettings, client: Client) -> Model | None:
    """The model for questions with the arm `candidate`. Raises `ValueError` for a bad URL or key.

    It is `None` without a `candidate_url`: those questions then go to the agent's own model.
    Otherwise nothing of the agent's headers or query goes along, so neither key can stray.
    """
    if not settings.candidate_url:
        return None
    endpoint = Endpoint.parse(settings.candidate_url, api_key_env=settings.candidate_key_env or "")

    async def candidate(request: Request) -> Reply:
        return await client.ask(Target.of(endpoint, request.api), request)

    return candidate


def why_no_candidate(request: Request) -> str:
    """Why another model can't be asked this request. Empty if it can."""
    if request.partial_history:
        return "the provider holds part of the history"
    if any(message.signed for message in request.messages) or _is_sealed(request.entries):
        return "signed reasoning binds the request to its model"
    return ""


def _is_sealed(value: object, depth: int = _SEALED_DEPTH) -> bool:
    fields = as_obj(value)
    if fields.get("type") == "reasoning" or any(fields.get(key) for key in _SEALED):
        return True
    inner = as_list(value) or fields.values()
    return depth > 0 and any(_is_sealed(each, depth - 1) for each in inner)
