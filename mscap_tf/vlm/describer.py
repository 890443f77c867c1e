"""Describe: from a photo's tokens to one true sentence."""

import math

import numpy as np

from mscap_tf.model import Controls
from mscap_tf.support.hashing import mixed
from mscap_tf.vlm.adapter import DESCRIBE, Adapter
from mscap_tf.vlm.backbone import Backbone
from mscap_tf.vlm.prompts import Prompts
from mscap_tf.vlm.rules import Rules, is_new
from mscap_tf.vlm.runtime import Runtime
from mscap_tf.vlm.search import ROOT, Hypothesis, Search, Searcher, Tree

MAY_STOP = math.log(0.05)
UNSURE = math.log(0.3)
"""A sentence ends where a full stop passes `MAY_STOP`, if a later token falls below `UNSURE`."""

BEAM_SIZE = 4
DRAWS_PER_CAPTION = 3


class Describer:
    def __init__(self, backbone: Backbone, adapter: Adapter, runtime: Runtime) -> None:
        self._backbone, self._runtime, self._s = backbone, runtime, {DESCRIBE: adapter.s[DESCRIBE]}
        self._prompts = Prompts(backbone)
        self._searcher = Searcher(backbone, self._prompts.end)
        (self._full_stop,) = backbone.encode(".")

    def describe(self, photo: np.ndarray, seed: int, controls: Controls) -> tuple[str, list[str]]:
        """Returns the likeliest description, and the factual captions that `controls` asks for."""
        tree, prompts = Tree(self._backbone, self._runtime, self._s), self._prompts
        node = tree.read(
            ROOT, (prompts.before_photo, None), (photo, None), (prompts.describe, DESCRIBE)
        )
        rules = Rules.for_scene("", controls.blocked, styled=False)
        # With no length penalty, a detail is added only where it is likely.
        size, penalty = controls.search.beam_size or BEAM_SIZE, controls.search.length_penalty or 0
        openings = self._searcher.openings(node, rules)[:size]
        likeliest = Search(DESCRIBE, rules, openings, size, only_likeliest=not penalty)
        temperature, draws = controls.temperature or 1.0, []
        if controls.temperature or controls.num_captions > 1:
            for number in range(DRAWS_PER_CAPTION * controls.num_captions):
                own = mixed(seed, controls.seed, number)
                opening = self._searcher.openings(node, rules, temperature, own)[:1]
                draws.append(Search(DESCRIBE, rules, opening, 1, temperature, own))
        self._searcher.run(tree, [likeliest, *draws])

        best = self._sure_part(likeliest.best(penalty))
        others = [self._sure_part(each) for search in draws for each in search.finished]
        captions: list[str] = []
        for text in [*others, best] if controls.temperature else [best, *others]:
            if text and is_new(text, captions):
                captions.append(text)
        return best, captions[: controls.num_captions]

    def _sure_part(self, sentence: Hypothesis) -> str:
        """The subject is nearly always right. What is wrong is mostly a guess at the end."""
        tokens = sentence.tokens
        for place, node in enumerate(sentence.nodes):
            is_stop = tokens[place] == self._full_stop
            may_stop = node.log_probabilities[self._full_stop] > MAY_STOP
            if may_stop and not is_stop and min(sentence.scores[place + 1 :], default=0) < UNSURE:
                return self._searcher.text(tokens[:place]) + "."
        return self._searcher.text(tokens)
