"""What the decoder is shown for each of its tasks, in training and in use alike."""

import functools
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mscap_tf.support.arrays import read_arrays
from mscap_tf.vlm.backbone import Backbone

MILD, STRONG, SHORT, SHORTEST = "mild", "strong", "short", "shortest"
WORD_LIMITS = {SHORT: 8, SHORTEST: 4}
CHILD_KIND = "child"
NO_SUBJECT = "none"
_ANSWER = "\nAssistant:"


class Probe(NamedTuple):
    """Asks the untuned decoder about a text, by what it expects after it."""

    before: str
    after: str


SAD = Probe("Post: ", "\nComment: This is so")
SORROW_WEIGHTS = Path(__file__).parent / "shipped/sorrow.npz"
"""From tools/train_sorrow.py. They map the attention values of `SAD.after` to about 0 or 1."""

LISTED_SORROW = 0.3
"""What a word of sorrow adds to that: enough unless it is plainly a figure of speech."""

FLIRTATIOUS = Probe(
    "Speaker: a cowboy\nTone: gruff\nSpeaker: chatting someone up\nTone: sexual\n"
    "Speaker: a proud father\nTone: warm\nSpeaker: a poet\nTone: serious\nSpeaker: ",
    "\nTone:",
)
MIN_FLIRTING_ODDS = -2.4


class Prompts:
    """Each attribute and method gives token ids.

    A scene is read once, and each of its captions follows that alone:

        Photo: A dog on a sofa.
        Facts: our dog Biscuit
        Kind: dog
        Voice: humorous, short: Biscuit needs an agent.

    The model writes the kind itself. It narrows the choice to patterns that suit such scenes.
    """

    def __init__(self, backbone: Backbone) -> None:
        self._encode, self._sizes = backbone.encode, backbone.sizes
        self.start, self.end, edge, whole = backbone.special(
            "<|im_start|>", "<end_of_utterance>", "<fake_token_around_image>", "<global-img>"
        )
        self.before_photo = [self.start, *backbone.encode("User:"), edge, whole]
        self._edge = edge
        self.describe = self.asking("Describe this image in one sentence.")
        self.main_words = self.asking(
            "What is the main text in this image? Answer with its words only."
        )
        self.full_stop = backbone.encode(".")[0]
        self.question = [edge, *backbone.encode("Answer yes or no. Does this image show")]
        self.after_question = [*backbone.encode("?"), self.end, *backbone.encode(_ANSWER)]
        self.yes_or_no = self.first_tokens("Yes"), self.first_tokens("No")
        self.flirting_or_not = (
            self.first_tokens("sexual sexy"),
            self.first_tokens("warm funny serious formal friendly"),
        )
        self.reply_length = len(backbone.encode(SAD.after))
        self.after_kind = backbone.encode("\nVoice:")
        self.to_scene, self.to_subject = backbone.encode("Photo:"), backbone.encode("Subject:")

    def asking(self, question: str, answer: str = "") -> list[int]:
        """What follows a photo. `answer` is how the answer begins."""
        return [self._edge, *self._encode(question), self.end, *self._encode(_ANSWER + answer)]

    def first_tokens(self, words: str) -> list[int]:
        return [self._encode(f" {each}")[0] for each in words.split()]

    @functools.cached_property
    def sorrow(self) -> tuple[np.ndarray, float] | None:
        """The weights, and the total that means a sorrow. They suit only the built-in decoder."""
        arrays, sizes = read_arrays(SORROW_WEIGHTS), self._sizes
        suits = arrays["weights"].shape == (sizes.layers, sizes.key_value_heads, sizes.head_width)
        return (arrays["weights"], float(arrays["threshold"])) if suits else None

    def scene(self, description: str, context: str = "") -> list[int]:
        return [self.start, *self._encode(scene_text(description, context and facts_text(context)))]

    def voice(self, voice: str, variant: str = "") -> list[int]:
        return self._encode(voice_text(with_variant(voice, variant) if variant else voice))

    def sentence(self, sentence: str) -> list[int]:
        """What `to_scene` and `to_subject` follow."""
        return [self.start, *self._encode(f"Caption: {sentence}\n")]

    def answer(self, text: str) -> list[int]:
        return [*self._encode(f" {text}"), self.end]


# These take strings, or tensors of strings.
def scene_text(description: Any, facts: Any) -> Any:
    return "Photo: " + description + "\n" + facts + "Kind:"


def facts_text(context: Any) -> Any:
    return "Facts: " + context + "\n"


def voice_text(voice: Any) -> Any:
    return " " + voice + ":"


def with_variant(voice: Any, variant: Any) -> Any:
    return voice + ", " + variant
