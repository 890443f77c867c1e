"""From a grounded model and some sentences to a model with one more style."""

import logging
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import keras

from mscap_tf.data.politeness import is_polite
from mscap_tf.data.tokenizer import tokenize
from mscap_tf.errors import InputError
from mscap_tf.model import AddedStyle, Controls
from mscap_tf.papers.config import DecodingConfig
from mscap_tf.papers.grounded.network import Grounded
from mscap_tf.papers.grounded.style_trainer import StyleTrainer, inherit
from mscap_tf.papers.model import LSTMModel, load_model
from mscap_tf.papers.vocabulary import Vocabulary

_log = logging.getLogger(__name__)

FEWEST_SENTENCES = 20
ENOUGH_SENTENCES = 200
MAX_NEW_WORDS = 3000
_MAX_HELD_OUT = 200
_SAMPLES = 4

Tokens = tuple[str, ...]


def add_style(
    folder: Path, name: str, sentences: Sequence[str], corpus: Path, seed: int
) -> AddedStyle:
    source = load_model(folder)
    old = source.manifest
    assert isinstance(source.network, Grounded)
    usable = _usable(sentences, old.decoding, corpus)
    random.Random(seed).shuffle(usable)
    cut = min(len(usable) // 10, _MAX_HELD_OUT)

    counts, known = Counter(word for tokens in usable[cut:] for word in tokens), set(old.words)
    new_words = [word for word, _ in counts.most_common() if word not in known]
    _log.info(
        "%d words are new, and %d of them join the vocabulary.",
        len(new_words),
        min(len(new_words), MAX_NEW_WORDS),
    )
    manifest = replace(
        old,
        styles=(*old.styles, name),
        words=(*old.words, *new_words[:MAX_NEW_WORDS]),
        earlier_vocabularies=(*old.earlier_vocabularies, old.vocabulary_size),
    )
    keras.utils.set_random_seed(seed)
    network = Grounded(manifest)
    inherit(network, source.network)
    ids = list(map(Vocabulary(manifest.words).encode, usable))
    trainer = StyleTrainer(network, ids[cut:], ids[:cut], seed)
    before = trainer.perplexity()
    trainer.learn()
    model, controls = LSTMModel(manifest, network), Controls((old.styles[0], name))
    samples = model.generate(list(trainer.held_out.features[:_SAMPLES]), controls)
    pairs = [(factual.text, styled.text) for factual, styled in samples]
    return AddedStyle(model, before, trainer.perplexity(), pairs)


def _usable(sentences: Sequence[str], decoding: DecodingConfig, file: Path) -> list[Tokens]:
    """Returns the distinct sentences that the model could write, and says what is left out."""
    distinct = list(dict.fromkeys(tuple(tokens) for tokens in tokenize(sentences) if tokens))
    polite = [tokens for tokens in distinct if not decoding.polite or is_polite(tokens)]
    # A sentence that was cut short would teach it to stop in the middle of one.
    usable = [tokens for tokens in polite if len(tokens) <= decoding.max_length]
    counts = {
        "repeated": len(sentences) - len(distinct),
        "impolite": len(distinct) - len(polite),
        f"over {decoding.max_length} words": len(polite) - len(usable),
    }
    left_out = ", ".join(f"{count:,} {reason}" for reason, count in counts.items() if count)
    summary = f"{file}: has {len(usable):,} usable sentences"
    if left_out:
        summary += f" (and {left_out})"
    if len(usable) < FEWEST_SENTENCES:
        raise InputError(f"{summary}: a style needs at least {FEWEST_SENTENCES}")
    if len(usable) < ENOUGH_SENTENCES:
        _log.warning(
            "%s: with under %d, the style will be faint or repetitive", summary, ENOUGH_SENTENCES
        )
    else:
        _log.info("%s.", summary)
    return usable
