"""What SmolVLM says of a photo: several sentences, whether it sees each there, and any print."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from mscap_tf.data.words import any_word, has
from mscap_tf.memory import tact
from mscap_tf.memory.matching import FREE_SENTENCES, Offer
from mscap_tf.vlm.adapter import DESCRIBE, Adapter
from mscap_tf.vlm.backbone import Backbone
from mscap_tf.vlm.prompts import Prompts
from mscap_tf.vlm.rules import is_allowed
from mscap_tf.vlm.runtime import Runtime
from mscap_tf.vlm.search import ROOT, Draft, Node, Sentence, Tree, log_odds, write_rows

TEMPERATURES = (0.0, *[1.0] * (FREE_SENTENCES - 1))
"""Of the sentences that the decoder begins by itself, the first is its likeliest."""

CHECKED_SCENES, OPENING_SCENES = 4, 1
"""SmolVLM is asked about the best scenes, and begins a sentence with the very best.

Scenes name things that it would not, such as a greyhound. More of either gave no better choice.
"""

MAX_TOKENS = 24
MAY_STOP = math.log(0.05)
"""What is wrong is mostly a guess at the end, so a sentence is also cut where it first may stop."""

_RACES = any_word("black white brown asian african indian chinese japanese caucasian hispanic arab")
# Narrower than `tact.ANYONE`, which would also drop "a white passenger plane".
_PEOPLE = any_word("man men woman women person people guy lady boy girl child children teenager")
GUESSES = rf'"|\bthat (?:says?|reads?)\b|{_RACES}(?:[ -]american)? (?:young |old )?{_PEOPLE}'
"""A description that has one is dropped.

Quoted words are mostly invented, so they are read apart and more strictly. A race cannot be seen.
"""

PRINT = any_word(
    """
    sign signpost notice banner billboard plaque chalkboard poster shopfront storefront graffiti
    logo label packaging card book_cover screenshot screen website message meme slide
    chart graph diagram infographic graphic document page menu note
    text word lettering letters handwriting headline
    """
)
MIN_PRINT_SHARE = 0.05
"""The decoder finds words in any photo. So one is read only if a description has a word of
`PRINT`, or scenes with one have that share of the nearest: a logo may be taken for its emblem.
"""

MAX_PRINT_TOKENS, MIN_PRINT_SCORE = 28, math.log(0.45)
"""Each token of words that are really there is likely. An unlikely one is a guess."""

BARE_WORDS = r'^"?([^"]*[a-zA-Z]{2}[^"]*?)[."]*$'
NO_WORDS = any_word("main_text the_text no_text this_image the_image not_visible unanswerable")


Look = tuple[Tree, Node]
"""A photo that the decoder has read, ready for any question."""


class Describer:
    def __init__(self, backbone: Backbone, adapter: Adapter, runtime: Runtime) -> None:
        self.backbone, self._runtime, self._s = backbone, runtime, {DESCRIBE: adapter.s[DESCRIBE]}
        self.prompts = Prompts(backbone)

    def offer(self, photo: Look, scenes: Sequence[str]) -> Offer:
        """`scenes` are sentences, best first. With none, nothing is asked."""
        (tree, seen), prompts = photo, self.prompts
        node, question = tree.read_all(
            [(seen, [(prompts.describe, DESCRIBE)]), (seen, [(prompts.question, None)])]
        )
        openings = [self.backbone.encode(f" {each[:-1]}") for each in scenes[:OPENING_SCENES]]
        drafts = [Draft(node, DESCRIBE, (), t, n, MAX_TOKENS) for n, t in enumerate(TEMPERATURES)]
        drafts += [Draft(node, DESCRIBE, each, max_tokens=MAX_TOKENS) for each in openings]
        pairs = list(
            zip(drafts, write_rows(tree, drafts, prompts.end, prompts.full_stop), strict=True)
        )
        found = [self._whole(*each) for each in pairs] + [self._cut(*each) for each in pairs]

        everything = " ".join(text for text, _ in found)
        people = bool(has(everything, tact.ANYONE))
        texts = [
            text if is_allowed(text, "", people, False) and not has(text, GUESSES) else ""
            for text, _ in found
        ]
        odds = self.odds(tree, question, [*texts, *scenes] if scenes else [""] * len(texts))
        measures = np.array([each for _, each in found], np.float32)
        return Offer(texts, measures, odds[: len(texts)], odds[len(texts) :])

    def main_words(self, photo: Look) -> str:
        """Those of a sign, logo, screenshot, chart or page. Nothing, if any is in doubt."""
        (tree, seen), end, stop = photo, self.prompts.end, self.prompts.full_stop
        node = tree.read(seen, (self.prompts.main_words, None))
        [read] = write_rows(tree, [Draft(node, None, max_tokens=MAX_PRINT_TOKENS)], end, stop)
        # Whether a full stop follows them is no doubt about the words.
        is_sure = (np.array(read.scores) > MIN_PRINT_SCORE) | np.isin(read.tokens, [end, stop])
        text = self.backbone.decode(read.tokens).strip()
        if read.tokens[-1] != end or not is_sure.all() or has(text, NO_WORDS):
            return ""
        words = re.search(BARE_WORDS, text)
        return words[1] if words and is_allowed(text, "", False, False) else ""

    def look(self, photo: np.ndarray) -> Look:
        tree = Tree(self.backbone, self._runtime, self._s)
        return tree, tree.read(ROOT, (self.prompts.before_photo, None), (photo, None))

    def _whole(self, draft: Draft, sentence: Sentence) -> tuple[str, list[float]]:
        has_ended = sentence.tokens[-1] == self.prompts.end
        text = self.backbone.decode(sentence.tokens).strip() if has_ended else ""
        return text, [sum(sentence.scores), min(sentence.scores), False, bool(draft.opening)]

    def _cut(self, draft: Draft, sentence: Sentence) -> tuple[str, list[float]]:
        tokens, scores, stops = sentence
        place = next((n for n, stop in enumerate(stops) if n and stop > MAY_STOP), 0)
        if not place or tokens[place] == self.prompts.full_stop:
            return "", [0, 0, True, bool(draft.opening)]
        text = f"{self.backbone.decode(tokens[:place]).strip()}."
        return text, [sum(scores[:place]), min(scores[:place]), True, bool(draft.opening)]

    def odds(self, tree: Tree, question: Node, texts: Sequence[str]) -> np.ndarray:
        """The log-odds of "yes", when asked whether the photo shows each text."""
        asked, prompts = list(dict.fromkeys(filter(None, texts))), self.prompts
        phrases = [self.backbone.encode(f" {each.lower().rstrip('.')}") for each in asked]
        branches = [(question, [([*each, *prompts.after_question], None)]) for each in phrases]
        nodes = tree.read_all(branches) if branches else []
        odds = {t: log_odds(n, *prompts.yes_or_no) for t, n in zip(asked, nodes, strict=True)}
        return np.array([odds.get(each, 0) for each in texts], np.float32)


def with_words(description: Any, words: Any) -> Any:
    """It takes strings, or tensors of strings."""
    return description + ' The text reads "' + words + '".'
