"""Sentences to tokens, with tensorflow-text."""

from collections.abc import Sequence

_BATCH_SIZE = 20_000

# The patterns are RE2's.
_LETTERS = r"[\pL\pN][\pL\pN\pM\x{200C}]*"
_WORD = rf"(?:\pN+[.,:])*{_LETTERS}(?:[-'/]{_LETTERS})*"  # t-shirt, o'clock, 3.5, 1,000
_CLITIC = r"'(?:s|re|ve|ll|d|m)"
_FLAG = r"[\x{1F1E6}-\x{1F1FF}]{2}"
_MODIFIERS = r"[\pM\x{1F3FB}-\x{1F3FF}\x{E0020}-\x{E007F}]*"  # skin tones and the like
_SYMBOL = rf"[^ ]{_MODIFIERS}(?:\x{{200D}}\pS{_MODIFIERS})*"  # a joined emoji is one symbol
_SPLIT_CLITIC = (rf"([^ ])(n't|{_CLITIC}) ", r"\1 \2 ")

_BEFORE_NORMALISING = (
    (r"[\x{2018}-\x{201B}\x{2032}\x{2BC}\x{B4}`]", "'"),
    (r"[\x{AD}\x{200E}\x{200F}\x{202A}-\x{202E}\x{2060}-\x{2069}\x{FEFF}]", ""),  # invisible
)
_AFTER_NORMALISING = (
    (r"[\x{2010}\x{2011}]", "-"),
    (r"[\x{2012}-\x{2015}]|--+", " - "),
    # Paired marks go: a model closes few of those it opens, and `"` has no one right spacing.
    (r"[\pZ\p{Cc}\x{200B}\x{FFFD}\"\p{Pi}\p{Pf}\p{Ps}\p{Pe}]+", " "),
    (rf"{_CLITIC}\b|{_WORD}|{_FLAG}|{_SYMBOL}", r" \0 "),
    _SPLIT_CLITIC,
    _SPLIT_CLITIC,  # "shouldn't've" has two
    (r" ['\x{200D}] ", " "),
    (r"[ .]+$", ""),
)


def tokenize(texts: Sequence[str]) -> list[list[str]]:
    """Returns each text's lower-case tokens: "The dog's wet." gives `the`, `dog`, `'s`, `wet`.

    Punctuation marks and emoji are tokens. Quotation marks, brackets and the final full stop
    are left out.
    """
    batches = (texts[start : start + _BATCH_SIZE] for start in range(0, len(texts), _BATCH_SIZE))
    return [tokens for batch in batches for tokens in _tokenize_batch(batch)]


def _tokenize_batch(texts: Sequence[str]) -> list[list[str]]:
    import tensorflow as tf
    import tensorflow_text as tf_text

    # A lone surrogate has no UTF-8 form; the round trip through UTF-16 replaces it.
    batch = tf.constant(
        [text.encode("utf-16", "surrogatepass").decode("utf-16", "replace") for text in texts]
    )
    for pattern, rewrite in _BEFORE_NORMALISING:
        batch = tf.strings.regex_replace(batch, pattern, rewrite)
    batch = tf.strings.lower(tf_text.normalize_utf8(batch, "NFKC"), encoding="utf-8")
    for pattern, rewrite in _AFTER_NORMALISING:
        batch = tf.strings.regex_replace(batch, pattern, rewrite)
    rows = tf_text.WhitespaceTokenizer().tokenize(batch).to_list()
    return [[token.decode() for token in row] for row in rows]
