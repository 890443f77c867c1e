"""Tokens to a sentence as people write it. A token's spacing depends on that token alone."""

from collections.abc import Iterable

STOPS = ".!?"
_ATTACHED = frozenset([*",.;:!?%", "n't", "'s", "'re", "'ve", "'ll", "'d", "'m"])


def surface(token: str) -> str:
    """Returns the token as it appears in running text, with its leading space if it has one."""
    if token in _ATTACHED:
        return token
    return " I" if token == "i" else f" {token}"


def opening(token: str) -> str:
    """Returns the token as it appears at the start of a sentence."""
    return token[:1].upper() + token[1:]


def pieces(tokens: Iterable[str]) -> list[str]:
    """Returns each token's part of the text, with a capital first and a full stop last."""
    parts: list[str] = []
    for token in tokens:
        parts.append(surface(token) if parts else opening(token))
    if parts and parts[-1][-1] not in STOPS:
        parts[-1] += "."
    return parts


def detokenize(tokens: Iterable[str]) -> str:
    """No tokens give an empty string."""
    return "".join(pieces(tokens))
