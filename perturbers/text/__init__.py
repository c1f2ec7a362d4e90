"""What the text perturbers share: which words may be touched, and how edits go back."""

from .protect import Word
from .rewrite import Passage, replace_words, rewrite_user_text

__all__ = ["Passage", "Word", "replace_words", "rewrite_user_text"]
