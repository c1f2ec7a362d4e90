"""What the hourly counts count."""

from enum import StrEnum

HOUR_S = 3600


class Kind(StrEnum):
    """The comments say what a tally's `name` is, where it has one."""

    EXCHANGE = "exchange"  # the mode
    FAILED = "failed"  # the status
    CALL = "call"
    FLAGGED_CALL = "flagged_call"
    FINDING = "finding"  # the rule
    ACTION = "action"  # repaired, retried, recovered or blocked
    UNCHECKED = "unchecked"
    UNCHECKED_REASON = "unchecked_reason"  # the reason; an exchange can have several
    APPLIED = "applied"  # the perturber
    DISTRACTED = "distracted"  # offered or picked, each once for an exchange
    PICK = "pick"  # the distractor
    CONSENSUS = "consensus"  # checks, samples, disagreements, overruled or tokens
    TOKENS = "tokens"  # input, output, shadow_input or shadow_output
    SAMPLE = "sample"  # the arm
    UNRECORDED = "unrecorded"  # the reason given to `Sink.count`, with its kind in `tool`


def hour_of(at: float) -> int:
    return int(at // HOUR_S) * HOUR_S
