"""The `add_style` command's job: from a model and a text file to a model with one more style."""

import logging
import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np

from mscap_tf.data.politeness import is_polite
from mscap_tf.data.tokenizer import tokenize
from mscap_tf.data.vocabulary import Vocabulary
from mscap_tf.decoding.config import DecodingConfig
from mscap_tf.inference.writer import Writer
from mscap_tf.models.grounded import Grounded
from mscap_tf.storage.manifest import find_model
from mscap_tf.storage.model_folder import load_model, save_model
from mscap_tf.support.errors import InputError
from mscap_tf.support.files import atomic_folder
from mscap_tf.training.new_style import StyleLesson, inherit
from mscap_tf.workflows.config import AddStyleConfig

_log = logging.getLogger(__name__)

FEWEST_SENTENCES = 20
ENOUGH_SENTENCES = 200
MAX_NEW_WORDS = 3000
_MAX_HELD_OUT = 200
_SAMPLES = 4

Tokens = tuple[str, ...]


class AddedStyle(NamedTuple):
    """Held-out perplexity before and after, and some factual captions with their styled twins."""

    before: float
    after: float
    samples: list[tuple[str, str]]


def add_style(config: AddStyleConfig, sentences: Sequence[str]) -> AddedStyle:
    old, source = load_model(find_model(config.model_dir))
    assert isinstance(source, Grounded)
    usable = _usable(sentences, old.decoding, config.corpus)
    random.Random(config.seed).shuffle(usable)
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
        styles=(*old.styles, config.name),
        words=(*old.words, *new_words[:MAX_NEW_WORDS]),
        earlier_vocabularies=(*old.earlier_vocabularies, old.blueprint.vocabulary_size),
    )
    with atomic_folder(Path(config.output_dir).expanduser()) as folder:
        keras.utils.set_random_seed(config.seed)
        model, vocabulary = Grounded(manifest.blueprint), Vocabulary(manifest.words)
        inherit(model, source)
        ids = list(map(vocabulary.encode, usable))
        lesson = StyleLesson(model, ids[cut:], ids[:cut], config.seed)
        before = lesson.perplexity()
        lesson.learn()
        save_model(folder, manifest, model)

    writer, features = Writer(manifest, model), lesson.held_out.features[:_SAMPLES]
    factual, styled = (
        map(writer.text, writer.search(features, np.full(len(features), style))[:, 0])
        for style in (0, len(old.styles))
    )
    return AddedStyle(before, lesson.perplexity(), list(zip(factual, styled, strict=True)))


def _usable(sentences: Sequence[str], decoding: DecodingConfig, file: str) -> list[Tokens]:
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
