"""Lining captions up with a split's photos and references, or saying why they do not fit."""

from collections.abc import Sequence

from mscap_tf.data.records import Corpus, Sentence, Split
from mscap_tf.errors import InputError


def held_out_split(corpus: Corpus, name: str) -> Split:
    if name not in corpus.held_out:
        raise InputError(f"unknown split {name!r}: this data has {', '.join(corpus.held_out)}")
    return corpus.held_out[name]


def captions_by_style(
    captions: Sequence[Sentence], corpus: Corpus, split: str
) -> dict[str, dict[str, str]]:
    """Returns style -> photo id -> text, in the corpus's order whatever the captions' order."""
    photos = held_out_split(corpus, split).photos
    if not captions:
        raise InputError("there are no captions to score")
    found: dict[str, dict[str, str]] = {style: {} for style in corpus.styles}
    for caption in captions:
        photo_id = caption.photo_id
        if caption.style not in found:
            raise InputError(
                f"unknown style {caption.style!r} for photo {photo_id!r}: "
                f"this data has {', '.join(corpus.styles)}"
            )
        if photo_id is None or photo_id not in photos:
            raise InputError(
                f"photo {photo_id!r} is not in the {split} split{_hint(photo_id, corpus, split)}"
            )
        if photo_id in found[caption.style]:
            raise InputError(f"photo {photo_id!r} has two {caption.style} captions: keep one")
        found[caption.style][photo_id] = caption.text
    return {
        style: {photo_id: texts[photo_id] for photo_id in photos if photo_id in texts}
        for style, texts in found.items()
        if texts
    }


def _hint(photo_id: str | None, corpus: Corpus, split: str) -> str:
    for name, other in {"train": corpus.train, **corpus.held_out}.items():
        if photo_id in other.photos:
            return f": it is in the {name} split"
    example = next(iter(corpus.held_out[split].photos), None)
    return f", whose ids look like {example!r}" if example else ", which is empty"


def references_by_photo(split: Split, style: str) -> dict[str, list[str]]:
    """Returns the human captions in one style, for the photos that have any."""
    references: dict[str, list[str]] = {}
    for caption in split.captions:
        if caption.style == style and caption.photo_id in split.photos:
            references.setdefault(str(caption.photo_id), []).append(caption.text)
    return references
