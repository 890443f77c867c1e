"""From a photo's SigLIP features to the scenes that it shows, and the lines that may caption it.

All is arrays of fixed sizes, written once for NumPy and for a served graph.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mscap_tf.memory import critic, tact
from mscap_tf.memory.critic import FULL, GRADES, MAIN, NUMPY, TRUE, Array, Ops
from mscap_tf.memory.scenes import COMFORT, COUPLE, GENTLE, PERSON, Scenes
from mscap_tf.memory.tact import Evidence, Situation
from mscap_tf.support.hashing import PRIME, mixed

QUICK_SCENES = 10
"""How many scenes are kept for a photo, when SigLIP alone judges them."""

FREE_SENTENCES = 2

_NEIGHBOURS, _NEAREST = 100, 10
_SOFTNESS = 2.0  # SigLIP's logits are so sharp that the nearest scene would have all the weight.
_OUT = np.float32(-1e4)

FITS, SURE = 0.3, 0.75
"""The best scene must be true with the first chance, and any other as likely or with the second."""

SUSPECTED, _SAD_SUBJECT, _SAD_DETAIL = 0.3, 0.55, 0.75
"""Tact does not wait to be sure. A sorrow needs more, as sympathy spoils an ordinary photo."""

_SAD_SHARE, _PER_SHARE, _SAD_ODDS, _MOST_RAISED = 0.2, 21.0, 2.0, 0.7
"""Few labelled photos are sad, so the critic would take a rugby tackle for an injury.

A sorrow loses credit if sad scenes have under that share of the nearest, or SmolVLM's log-odds of
"yes" are under those.
"""

_LINES = 64


class Nearby(NamedTuple):
    """The nearest scenes, each one's share of the weight, and the logits of all scenes."""

    scenes: Array
    shares: Array
    logits: Array


class Match(NamedTuple):
    """Scenes, [K], with the critic's logits for each, [K, GRADES]."""

    scenes: Array
    logits: Array


class Support(NamedTuple):
    """For each text, its number of words, and their total, mean and least support."""

    words: Array
    total: Array
    mean: Array
    least: Array


class Offer(NamedTuple):
    """What SmolVLM made of a photo.

    Attributes:
        texts: Each sentence whole, then each cut short. One that may not be said is empty. The
            first `FREE_SENTENCES` owe nothing to the scenes, so their agreement is evidence.
        measures: For each, its log-probability, that of its least likely token, whether it was cut
            short, and whether a scene began it.
        text_odds: The log-odds of "yes", when asked whether the photo shows each text.
        scene_odds: The same for each scene.
    """

    texts: Array
    measures: Array
    text_odds: Array
    scene_odds: Array


class Matcher:
    """`weights` has the critic's, and the scenes' embeddings, already scaled to give logits."""

    def __init__(self, scenes: Scenes, weights: Mapping[str, np.ndarray], ops: Ops = NUMPY) -> None:
        self._ops, self._weights, keep = ops, weights, ops.constant
        embeddings = np.asarray(weights["embeddings"], np.float32)
        self._embeddings = keep(embeddings)
        self._usual = keep(embeddings @ weights["typical_photo"])
        self._general, self._line_scenes = keep(scenes.general), keep(scenes.line_scenes)
        self._words, self._implied = keep(scenes.words), keep(scenes.implied_words)
        self._scene_words, self._known_words = keep(scenes.scene_words), len(scenes.scene_words)
        self._neighbours = min(_NEIGHBOURS, len(scenes.texts))
        self._lines = keep(np.arange(len(scenes.line_scenes), dtype=np.int64))
        self._line_count = min(_LINES, len(scenes.line_scenes))
        self._comfort = np.asarray([np.argmax(scenes.tags == COMFORT)], np.int32)
        is_person = np.isin(scenes.tags, [PERSON, COUPLE])
        kinds = {tag: scenes.tags == tag for tag in (COUPLE, GENTLE, COMFORT)} | {
            PERSON: is_person,
            "child": is_person & scenes.with_any("child baby teenager toddler"),
            "ape": scenes.with_any(tact.APES),
            "top": scenes.general == np.arange(len(scenes.texts)),
        }
        self._kinds = {name: keep(np.asarray(each, np.float32)) for name, each in kinds.items()}

    def nearby(self, features: Array) -> Nearby:
        ops = self._ops
        unit = features / (ops.sum(features**2) + 1e-12) ** 0.5
        logits = (self._embeddings @ unit[:, None])[:, 0] + _OUT * self._kinds[COMFORT]
        scenes = ops.top(logits, self._neighbours)
        weights = ops.exp((ops.take(logits, scenes) - ops.max(logits)) / _SOFTNESS)
        return Nearby(scenes, weights / ops.sum(weights), logits)

    def candidates(self, near: Nearby) -> Array:
        """The nearest, and those that would call for tact, each with the two scenes above it."""
        watched = [
            self._ops.top(near.logits + _OUT * (1 - self._kinds[kind]), 2)
            for kind in (PERSON, GENTLE)
        ]
        return self._with_generals(self._ops.concat([near.scenes[:_NEAREST], *watched], 0))

    def match(self, near: Nearby, count: int) -> Match:
        """The `count` best by SigLIP alone, then the likeliest scene of a person and of sorrow."""
        ops, scenes = self._ops, self.candidates(near)
        logits = self.judge(critic.QUICK, self.quick_measures(near, scenes))
        chances = critic.chances(ops, logits)
        before = np.tri(scenes.shape[0], k=-1, dtype=np.float32)
        is_repeat = ops.max(ops.float(scenes[:, None] == scenes) * before, 1)
        worth = ops.sum(chances * critic.CANDIDATE_WORTH, 1) - is_repeat
        watched = [
            ops.top(chances[:, TRUE] + self._is(kind, scenes), 1) for kind in (PERSON, GENTLE)
        ]
        places = ops.concat([ops.top(worth, count), *watched], 0)
        return Match(ops.take(scenes, places), ops.take(logits, places))

    def unchecked(self, near: Nearby) -> Match:
        """The scenes of a photo that SmolVLM will not look at."""
        share = self._ops.sum(near.shares * self._is(GENTLE, near.scenes))
        doubt = _PER_SHARE * (share - _SAD_SHARE)
        return self._sorrow_raised(self.match(near, QUICK_SCENES), doubt, 0.0)

    def judge(self, network: str, measures: Array) -> Array:
        return critic.critic_logits(self._ops, self._weights, network, measures)

    def quick_measures(self, near: Nearby, scenes: Array) -> Array:
        ops, best = self._ops, self._ops.max(near.logits)
        logits, words = ops.take(near.logits, scenes), ops.take(self._words, scenes)
        above = ops.take(self._general, near.scenes)
        own = scenes[:, None]
        family = ops.float(
            (own == near.scenes) | (own == above) | (own == ops.take(self._general, above))
        )
        measures = [
            logits,
            logits - best,
            logits - ops.take(near.logits, ops.take(self._general, scenes)),
            logits - ops.take(self._usual, scenes),
            ops.sum(family * near.shares, 1) ** 0.5,
            *self._summary(words, self._word_shares(near, words)),
            # Not whether it is gentle: few labelled photos are sad, so it would learn to deny all.
            *(self._is(kind, scenes) for kind in (PERSON, "top")),
        ]
        return ops.stack(measures, 1)

    def checked(
        self, near: Nearby, match: Match, offer: Offer, words: Array
    ) -> tuple[Match, Array]:
        """Judges the scenes again, and returns the texts' chances. `words` has their word ids."""
        ops = self._ops
        of_scenes = ops.concat([match.logits, self.scene_measures(match.scenes, offer, words)], 1)
        of_texts = self.judge(critic.DESCRIPTIONS, self.description_measures(near, offer, words))
        match = Match(match.scenes, self.judge(critic.SCENES, of_scenes))
        match = self._sorrow_raised(match, offer.scene_odds - _SAD_ODDS, _MOST_RAISED)
        return match, critic.chances(ops, of_texts)

    def scene_measures(self, scenes: Array, offer: Offer, words: Array) -> Array:
        odds = offer.scene_odds
        return self._ops.stack([odds, self._ops.tanh(odds / 3), *self.agreement(scenes, words)], 1)

    def agreement(self, scenes: Array, words: Array) -> Support:
        """How many of SmolVLM's own sentences have each scene's words."""
        own = self._ops.take(self._words, scenes)
        return self._summary(own, self._agreement(own, self._in_scene_words(words)))

    def description_measures(self, near: Nearby, offer: Offer, words: Array) -> Array:
        ops = self._ops
        measures = [
            offer.text_odds,
            ops.tanh(offer.text_odds / 3),
            *self._summary(words, self._agreement(words, words)),
            *self._summary(words, self._word_shares(near, self._in_scene_words(words)))[1:],
        ]
        return ops.concat([offer.measures, ops.stack(measures, 1)], 1)

    def widened(self, match: Match) -> tuple[Array, Array]:
        """Adds the scenes above, which are as true but say less. Returns scenes and chances."""
        own = critic.chances(self._ops, match.logits)
        vaguer = [own * np.asarray([1, share, 0], np.float32) for share in (0.3, 0.05)]
        scenes, chances = self._with_generals(match.scenes), self._ops.concat([own, *vaguer], 0)
        seen = self.evidence(match)
        is_slur = self._is("ape", scenes) * self._ops.float(seen.person)
        is_false_alarm = self._is(GENTLE, scenes) * self._ops.float(~seen.sorrow)
        return scenes, chances * (1 - is_slur[:, None]) * (1 - is_false_alarm[:, None])

    def evidence(self, match: Match, unchecked: bool = False) -> Evidence:
        """Where SmolVLM has not looked, anyone in the photo counts, and nobody is a lover."""
        chances = critic.chances(self._ops, match.logits)

        def likeliest(kind: str, grade: int) -> Array:
            return self._ops.max(chances[:, grade] * self._is(kind, match.scenes))

        # A sorrow that is only suspected counts if no ordinary scene explains the photo better.
        says_most = likeliest(GENTLE, FULL) >= self._ops.max(chances[:, FULL])
        return Evidence(
            sorrow=((likeliest(GENTLE, MAIN) > SUSPECTED) & says_most)
            | (likeliest(GENTLE, MAIN) > _SAD_SUBJECT)
            | (likeliest(GENTLE, TRUE) > _SAD_DETAIL),
            person=likeliest(PERSON, TRUE if unchecked else MAIN) > SUSPECTED,
            child=likeliest("child", TRUE) > SUSPECTED,
            couple=(likeliest(COUPLE, TRUE) > SURE) & (not unchecked),
        )

    def lines(self, match: Match, situation: Situation, for_a_lover: Array) -> Array:
        """The lines whose captions fit, best first, and then -1."""
        ops = self._ops
        scenes, chances = self.widened(match)
        truth, worth = chances[:, TRUE], ops.sum(chances * critic.STYLED_WORTH, 1)
        person, couple, gentle, ape, top = (
            self._is(kind, scenes) > 0 for kind in (PERSON, COUPLE, GENTLE, "ape", "top")
        )
        # A romantic caption of a thing speaks to "you", who would seem to be the person pictured.
        only_people = for_a_lover & situation.innocent & ~situation.sad_photo
        truth = ops.where(only_people & person & top & (truth < SURE), np.float32(SURE), truth)
        allowed = (gentle == situation.sad_photo) & ~situation.sad_context & (truth >= FITS)
        allowed &= (person | ~only_people) & (situation.couple | ~couple)
        allowed &= ~(ape & situation.people)
        worth = ops.where(allowed, worth + 0.02, _OUT)
        best = ops.take(truth, ops.top(worth, 1))
        worth = ops.where((truth >= SURE) | (truth >= best), worth, _OUT)

        comfort = ops.where(
            situation.sad_photo | situation.sad_context, np.asarray([0.01], np.float32), _OUT
        )
        scenes, worth = ops.concat([scenes, self._comfort], 0), ops.concat([worth, comfort], 0)
        scores = ops.max(ops.where(scenes[:, None] == self._line_scenes, worth[:, None], _OUT), 0)
        # Photos that fall back on one general scene should not all get its first line.
        scores += ops.float(mixed(ops.long(match.scenes[0]), self._lines)) / (1000.0 * PRIME)
        lines = ops.top(scores, self._line_count)
        return ops.where(ops.take(scores, lines) > 0, lines, -1)

    def _sorrow_raised(self, match: Match, amount: Array, most: float) -> Match:
        """Adds to each sad scene's logit of being true."""
        amount = self._ops.where(amount < most, amount, np.float32(most))
        change = (amount * self._is(GENTLE, match.scenes))[:, None]
        return Match(match.scenes, match.logits + change * np.eye(GRADES, dtype=np.float32)[TRUE])

    def _is(self, kind: str, scenes: Array) -> Array:
        return self._ops.take(self._kinds[kind], scenes)

    def _with_generals(self, scenes: Array) -> Array:
        above = self._ops.take(self._general, scenes)
        return self._ops.concat([scenes, above, self._ops.take(self._general, above)], 0)

    def _in_scene_words(self, words: Array) -> Array:
        is_known = words < self._known_words
        known = self._ops.take(self._scene_words, self._ops.where(is_known, words, 0))
        return self._ops.where(is_known, known, words)

    def _in_each(self, words: Array, others: Array) -> Array:
        """Maps [texts, words] and [others, words] to 0 or 1 for [texts, words, others]."""
        return self._ops.max(self._ops.float(words[:, :, None, None] == others), 3)

    def _word_shares(self, near: Nearby, words: Array) -> Array:
        """How much of the nearest scenes' weight is on those that have each word."""
        found = self._in_each(words, self._ops.take(self._implied, near.scenes))
        return self._ops.sum(found * near.shares, 2) ** 0.5

    def _agreement(self, words: Array, offered: Array) -> Array:
        return self._ops.sum(self._in_each(words, offered[:FREE_SENTENCES]), 2) / FREE_SENTENCES

    def _summary(self, words: Array, support: Array) -> Support:
        ops, is_word = self._ops, self._ops.float(words > 0)
        count, total = ops.sum(is_word, 1), ops.sum(support * is_word, 1)
        least = 1 - ops.max((1 - support) * is_word, 1)
        return Support(count, total, total / (count + 1e-3), least)
