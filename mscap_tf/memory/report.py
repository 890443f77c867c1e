"""How a trained critic chooses on the validation photos, beside choosing without it."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from mscap_tf.memory import critic
from mscap_tf.memory.composer import Composer
from mscap_tf.memory.labels import Labels
from mscap_tf.memory.matching import Match, Matcher
from mscap_tf.memory.store import Memory

_RULE_SCENES, _RULE_WEIGHT = 8, 4
"""The fixed rule takes the best of the nearest scenes by logit, plus its words' agreement."""


def report(memory: Memory, labels: Labels, features: Mapping[str, np.ndarray]) -> str:
    """A Markdown table in percent, of the photos that have an offer. No label counts as wrong."""
    scenes, matcher = memory.scenes, Matcher(memory.scenes, memory.weights)
    numbers = {text: number for number, text in enumerate(scenes.sentences)}
    grades, confidences = defaultdict(list), []

    def best(match: Match) -> str:
        worth = critic.chances(critic.NUMPY, match.logits) @ critic.STYLED_WORTH
        return scenes.sentences[match.scenes[worth.argmax()]]

    for photo in sorted(labels.validation & labels.offers.keys()):
        near, (asked, offer) = matcher.nearby(features[photo]), labels.offers[photo]
        words, nearest = scenes.word_ids(offer.texts), near.scenes[:_RULE_SCENES]
        agreement = matcher.agreement(nearest, words).mean
        by_rule = nearest[(near.logits[nearest] + _RULE_WEIGHT * agreement).argmax()]
        offer = offer._replace(scene_odds=offer.scene_odds[[each in numbers for each in asked]])
        found = np.array([numbers[each] for each in asked if each in numbers])
        quick = Match(found, matcher.judge(critic.QUICK, matcher.quick_measures(near, found)))
        match, chances = matcher.checked(near, quick, offer, words)
        reading = Composer((scenes, matcher), None).reading(match, offer.texts, chances)
        description, confidence = next(iter(reading.descriptions.items()))
        confidences.append(confidence or 0)
        for name, text in {
            "scene: SigLIP's nearest": scenes.sentences[nearest[0]],
            "scene: the fixed rule": scenes.sentences[by_rule],
            "scene: the critic, by SigLIP alone": best(matcher.unchecked(near)),
            "scene: the critic": best(match),
            "description: SmolVLM's likeliest": offer.texts[0],
            "description: the critic": description,
        }.items():
            grades[name].append(labels.grades[photo].get(text, 0))
    lines = [
        f"| {len(confidences)} photos | true | main subject | says enough |",
        "| --- " * 4 + "|",
    ]
    for name, own in grades.items():
        shares = (f"{100 * np.mean(np.array(own) > n):.0f}" for n in range(critic.GRADES))
        lines.append(f"| {name} | {' | '.join(shares)} |")
    return "\n".join(
        [*lines, f"\nThe descriptions' mean confidence is {100 * np.mean(confidences):.0f}."]
    )
