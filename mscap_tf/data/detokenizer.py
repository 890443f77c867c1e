"""Tokens to a sentence as people write it. A token's spacing depends on that token alone."""

from collections.abc import Iterable

_ATTACHED = frozenset([*",.;:!?%", "n't", "'s", "'re", "'ve", "'ll", "'d", "'m"])


def surface(token: str) -> str:
    """Returns the token as it appears in running text, with its leading space if it has one."""
    if token in _ATTACHED:
        return token
    return " I" if token == "i" else f" {token}"


def detokenize(tokens: Iterable[str]) -> str:
    """Joins tokens, with a capital first and a full stop last. No tokens give an empty string."""
    text = "".join(map(surface, tokens)).strip()
    if text and not text.endswith((".", "!", "?")):
        text += "."
    return text[:1].upper() + text[1:]
