"""The same request, as other people would type or say it."""

from .casing import CASING
from .filler import FILLER
from .paraphrase import PARAPHRASE
from .spoken import SPOKEN
from .terse import TERSE
from .translate import TRANSLATE
from .typos import TYPOS

__all__ = ["CASING", "FILLER", "PARAPHRASE", "SPOKEN", "TERSE", "TRANSLATE", "TYPOS"]
