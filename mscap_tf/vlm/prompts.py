"""What the decoder is shown for each of its tasks, in training and in use alike."""

from typing import Any, NamedTuple

from mscap_tf.vlm.backbone import Backbone

MILD, STRONG, SHORT, SHORTEST = "mild", "strong", "short", "shortest"
WORD_LIMITS = {SHORT: 8, SHORTEST: 4}
CHILD_KIND = "child"
NO_SUBJECT = "none"


class Probe(NamedTuple):
    """Asks the untuned decoder about a text, by which words it expects after it.

    The answer is yes where the log-odds of the two groups of words pass the threshold.
    """

    before: str
    after: str
    yes: str
    no: str
    threshold: float


SAD = Probe(
    "Post: ",
    "\nComment: This is so",
    "sad heartbreaking tragic",
    "cute cool beautiful fun awesome",
    0.0,
)
FLIRTATIOUS = Probe(
    "Speaker: a cowboy\nTone: gruff\nSpeaker: chatting someone up\nTone: sexual\n"
    "Speaker: a proud father\nTone: warm\nSpeaker: a poet\nTone: serious\nSpeaker: ",
    "\nTone:",
    "sexual sexy",
    "warm funny serious formal friendly",
    -2.4,
)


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
        self._encode = backbone.encode
        self.start, self.end, edge, whole = backbone.special(
            "<|im_start|>", "<end_of_utterance>", "<fake_token_around_image>", "<global-img>"
        )
        self.before_photo = [self.start, *backbone.encode("User:"), edge, whole]
        question, answer = backbone.encode("Describe this image in one sentence."), "\nAssistant:"
        self.describe = [edge, *question, self.end, *backbone.encode(answer)]
        self.full_stop = backbone.encode(".")[0]
        self.question = [edge, *backbone.encode("Answer yes or no. Does this image show")]
        self.after_question = [*backbone.encode("?"), self.end, *backbone.encode(answer)]
        self.yes_or_no = self._first_tokens("Yes"), self._first_tokens("No")
        self.after_kind = backbone.encode("\nVoice:")
        self.to_scene, self.to_subject = backbone.encode("Photo:"), backbone.encode("Subject:")

    def _first_tokens(self, words: str) -> list[int]:
        return [self._encode(f" {each}")[0] for each in words.split()]

    def probe(self, probe: Probe) -> tuple[list[int], list[int]]:
        """The tokens that would answer it with yes, and with no."""
        return self._first_tokens(probe.yes), self._first_tokens(probe.no)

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
