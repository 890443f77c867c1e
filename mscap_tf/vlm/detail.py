"""More sentences to follow a description, each checked against the photo."""

import re
from collections.abc import Mapping

import numpy as np

from mscap_tf.data.words import has, words_of
from mscap_tf.memory import tact
from mscap_tf.memory.scenes import SMALL_WORDS
from mscap_tf.vlm.describer import GUESSES, MAX_TOKENS, Describer
from mscap_tf.vlm.rules import is_allowed
from mscap_tf.vlm.search import Draft, write_rows

MOST = 3
SURE, LIKELY = 3.5, 1.5
"""The log-odds of "yes" that a sentence needs. The best one needs only the second."""

# Left to go on by itself, the decoder muses and guesses. Asked what else is there, it lists.
_LISTING = "Describe this image in a few sentences.", " In this image we can see "
_TELLING = "Describe the image in detail.", " The image shows "
_MUSING = re.compile(r",? (?:which|suggesting|indicating|creating|making)\b.*|, \w+ing\b.*")
_FILLER = SMALL_WORDS | set("background many few placed consists dominated filled".split())


def details(describer: Describer, photo: np.ndarray, description: str, people: bool) -> list[str]:
    """`people` is whether anyone is known to be in the photo."""
    (tree, seen), backbone, prompts = describer.look(photo), describer.backbone, describer.prompts
    begun = description[:1].lower() + description[1:]
    asked = [prompts.asking(question, answer + begun) for question, answer in (_LISTING, _TELLING)]
    listing, telling, question = tree.read_all(
        [(seen, [(each, None)]) for each in (*asked, prompts.question)]
    )
    drafts = [
        Draft(node, None, backbone.encode(opening), temperature, max_tokens=MAX_TOKENS)
        for node, opening, temperature in (
            (listing, " There", 0),
            (listing, " There", 1),
            (listing, " In the background", 0),
            (telling, " The background", 0),
        )
    ]
    written = write_rows(tree, drafts, prompts.full_stop, prompts.full_stop)
    whole = (backbone.decode(each.tokens) for each in written if prompts.end not in each.tokens)
    texts = [_MUSING.sub(".", each.strip()) for each in whole]
    odds = describer.odds(tree, question, [f"that {each}" for each in texts])
    return chosen(description, dict(zip(texts, odds, strict=True)), people)


def chosen(description: str, odds: Mapping[str, float], people: bool = False) -> list[str]:
    """The surest whole sentences that each say something new, and only one of the background."""
    kept = list[str]()
    for text in sorted(odds, key=odds.__getitem__, reverse=True):
        said = " ".join([description, *kept])
        about_people = people or bool(has(f"{said} {text}", tact.ANYONE))
        own = set(words_of(text)) - _FILLER
        if (
            odds[text] > (SURE if kept else LIKELY)
            and text.endswith(".")
            and 2 * len(own - set(words_of(said))) > len(own)
            and not ("background" in text and "background" in said)
            and not has(text, GUESSES)
            and is_allowed(text, "", about_people, False)
        ):
            kept.append(text)
    return kept[:MOST]
