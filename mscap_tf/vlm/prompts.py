"""What the decoder is shown for each of its tasks, in training and in use alike."""

from typing import Any

from mscap_tf.vlm.backbone import Backbone

MILD, STRONG, SHORT, SHORTEST = "mild", "strong", "short", "shortest"
WORD_LIMITS = {SHORT: 8, SHORTEST: 4}
CHILD_KIND = "child"
NO_SUBJECT = "none"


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
        self.after_kind = backbone.encode("\nVoice:")
        self.to_scene, self.to_subject = backbone.encode("Photo:"), backbone.encode("Subject:")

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
