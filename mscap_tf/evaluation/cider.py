"""CIDEr-D, from pycocoevalcap, on the scale of published tables."""

from collections.abc import Mapping, Sequence

from pycocoevalcap.cider.cider import Cider

from mscap_tf.evaluation.words import Words


def cider(
    captions: Mapping[str, Words], references: Mapping[str, Sequence[Words]]
) -> dict[str, float]:
    """Scores each photo that has both, from 0 to 1000. Words are weighed over all references."""
    if not any(words for own in references.values() for words in own):
        return dict.fromkeys(captions.keys() & references.keys(), 0.0)
    _, scores = Cider().compute_score(
        {photo: list(map(" ".join, own)) for photo, own in references.items()},
        {photo: [" ".join(captions.get(photo, ()))] for photo in references},
    )
    scored = zip(references, scores.tolist(), strict=True)
    return {photo: 100 * score for photo, score in scored if photo in captions}
