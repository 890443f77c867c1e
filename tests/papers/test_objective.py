"""What MSCap's gate and losses do to captions, on the demo data and decoded in the usual way."""

import itertools
import re
from typing import NamedTuple

import keras
import numpy as np
import pytest
import tensorflow as tf

from mscap_tf.cli.flags import CommandLine
from mscap_tf.data.corpus import load_corpus
from mscap_tf.data.demo import TEMPLATES
from mscap_tf.layers.noise import Noise
from mscap_tf.model import Caption
from mscap_tf.papers.batches import dataset
from mscap_tf.papers.config import TrainConfig
from mscap_tf.papers.feature_cache import photo_features
from mscap_tf.papers.model import load_model
from mscap_tf.papers.train import build_phases, train
from mscap_tf.papers.training_text import TrainingSentences
from mscap_tf.training.checkpoints import named_variables

# As with real data, styled text is scarce, so that many pretrained captions are plain.
PRETRAINING = """--flagfile=demo --paired_share=0.92 --epochs=14 --validations=1
    --gate_rate_share=0.03 --photo_scale=0.25""".split()
# The paper's weights and temperature, and no other term
EQUATION_8 = """--likelihood_weight=0 --content_weight=0 --translation_weight=5 --temperature=0.1
    --gumbel_scale=0 --feedback_gradient --feedback_clip=0.3 --notable_gradient
    --classifier_learns_generated --critic_updates=2 --warm_up_steps=0
    --joint_learning_rate=3e-4 --critic_learning_rate=1e-3
    --translator_learning_rate=1e-2""".split()
WARM_UP_STEPS, STEPS = 50, 40
LOSSES = ("adversarial", "classification", "translation")


def words_of(text):
    return set(re.findall(r"[a-z']+", text.lower()))


WORDS = {style: words_of(" ".join(a + b)) for style, (a, b) in TEMPLATES.items()}
OWN_WORDS = {s: WORDS[s].difference(*(WORDS[o] for o in WORDS if o != s)) for s in WORDS}
SENTENCES = re.compile(
    "|".join(
        re.sub(r"\{\w+\}", r"\\w+", f"{start} {end}\\.")
        for parts in TEMPLATES.values()
        for start, end in itertools.product(*parts)
    ),
    re.IGNORECASE,
)


def scene_of(photo):
    return set(photo.removesuffix(".png").split("_")[2:])


def snapshot(variables):
    return [(each, each.numpy()) for each in variables]


def restore(values):
    for variable, value in values:
        variable.assign(value)


class Scores(NamedTuple):
    """Percentages of captions."""

    styled: float
    true: float
    well_formed: float


class Experiment:
    """One pretrained model, from which the joint phase is run with some of its losses."""

    def __init__(self, folder):
        def config(*flags):
            return CommandLine("", TrainConfig).parse_flags([*PRETRAINING, *flags])

        joint = config(*EQUATION_8)
        corpus = load_corpus(joint.data)
        train(config("--joint_steps=0", f"--model_dir={folder}"), corpus)
        self.model, self.held_out = load_model(folder), corpus.held_out["test"]
        self.features, _ = photo_features(corpus.train.photos | self.held_out.photos, "pixels", ())
        examples = TrainingSentences(corpus, joint).examples(self.features)
        keras.utils.set_random_seed(0)
        phase = build_phases(self.model.network, self.model.manifest, examples, joint)[-1]
        task = phase.turns[0][0]

        # Switches in place of flags, so that the step is traced only once.
        self.switches, losses = {name: tf.Variable(1.0) for name in LOSSES}, task.generator_losses
        task.generator_losses = lambda *arguments: {
            name: self.switches[name] * loss for name, loss in losses(*arguments).items()
        }
        self.batches = dataset(task.streams, range(WARM_UP_STEPS), tf.distribute.InputContext())
        self.step = tf.function(
            lambda batches: task.step(batches, Noise(), tf.constant(0.0)),
            [self.batches.element_spec],
            autograph=False,
        )
        generator = [*named_variables(self.model.network).values()]
        generator += task.networks.optimizers["generator"].state.values()
        frozen = snapshot(generator)
        for batches in self.batches:  # The other three networks warm up.
            self.step(batches)
            restore(frozen)
        self.start = snapshot([*generator, *task.state.values()])

    def run(self, *losses):
        restore(self.start)
        for name, switch in self.switches.items():
            switch.assign(float(name in losses))
        for batches in self.batches.take(STEPS) if losses else ():
            self.step(batches)
        return self.scores()

    def scores(self):
        model, photos, rows = self.model, list(self.held_out.photos), []
        for number, style in enumerate(model.styles[1:], 1):
            words = model.search(self.features.of(photos), np.full(len(photos), number))[:, 0]
            for photo, text in zip(photos, model.texts(words), strict=True):
                shown = [each for each in model.styles[1:] if words_of(text) & OWN_WORDS[each]]
                is_true = scene_of(photo) <= words_of(text)
                rows.append((shown == [style], is_true, bool(SENTENCES.fullmatch(text))))
        return Scores(*100 * np.mean(rows, axis=0))

    def gates(self):
        """The mean gate on held-out styled sentences: all words, the style's, the photo's."""
        gates = [], [], []
        for each in [each for each in self.held_out.captions if each.style != "factual"][::17]:
            [features] = self.features.of([each.photo_id])
            for word, gate in self.model.word_gates(features, Caption(each.style, each.text)):
                kinds = (words_of(word), OWN_WORDS[each.style], scene_of(each.photo_id))
                for own, kind in zip(gates, kinds, strict=True):
                    own += [gate] if words_of(word) & kind else []
        return [np.mean(own) for own in gates]


@pytest.fixture(scope="module")
def experiment(tmp_path_factory):
    return Experiment(tmp_path_factory.mktemp("pretrained"))


@pytest.fixture(scope="module")
def pretrained(experiment):
    return experiment.run()


def test_equation_8_alone_adds_style_and_leaves_the_gate_open(experiment, pretrained):
    after = experiment.run(*LOSSES)
    assert after.styled > pretrained.styled + 10
    assert after.true > 85
    mean, style_words, photo_words = experiment.gates()
    assert 0.2 < mean < 0.9
    assert style_words > photo_words + 0.1


def test_the_classifier_adds_style(experiment, pretrained):
    assert experiment.run("classification").styled > pretrained.styled + 20


def test_the_critic_makes_captions_more_like_real_sentences(experiment, pretrained):
    assert experiment.run("adversarial").well_formed > pretrained.well_formed + 5


def test_the_translator_adds_no_style_and_keeps_captions_true(experiment, pretrained):
    after = experiment.run("translation")
    assert after != pretrained
    assert after.styled < pretrained.styled + 5
    assert after.true > 85
