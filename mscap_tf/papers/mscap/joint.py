"""MSCap's joint phase: the generator G against the critic D, classifier C and translator T."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tensorflow as tf

from mscap_tf.layers.global_attention import GlobalAttention
from mscap_tf.layers.gru import GRU
from mscap_tf.layers.highway_cnn import HighwayCNN
from mscap_tf.layers.linear import Layer, Linear
from mscap_tf.layers.noise import Noise
from mscap_tf.layers.routing import take
from mscap_tf.papers.batches import Batch, Stream, dataset
from mscap_tf.papers.config import JointConfig, MethodConfig
from mscap_tf.papers.constraints import TokenRules
from mscap_tf.papers.likelihood import likelihood_loss, per_word
from mscap_tf.papers.manifest import Manifest
from mscap_tf.papers.mscap.generator import GATE_WEIGHTS, Generator
from mscap_tf.papers.mscap.soft_text import SoftText, clip_gradient, soft_rollout
from mscap_tf.papers.network import TeacherForcing
from mscap_tf.support.checks import scale_by_style
from mscap_tf.training.checkpoints import named_variables
from mscap_tf.training.loop import Metrics, prefixed
from mscap_tf.training.optimizer import Adam

PENALTY_WEIGHT = 10.0
WEIGHT_BOUND = 0.01

Critic = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]


class Translator(Layer):
    """Turns a styled caption back into its photo's factual one: two GRUs and global attention.

    It is handed embeddings and owns none, since it shares the generator's.
    """

    def __init__(self, manifest: Manifest, units: int) -> None:
        super().__init__()
        config = manifest.config
        self.encoder = GRU(config.word_size + config.style_size, units)
        self.decoder = GRU(config.word_size, units)
        self.attention = GlobalAttention(units)
        self.head = Linear(units, manifest.vocabulary_size)

    def logits(
        self, source: SoftText, style: tf.Tensor, previous: tf.Tensor, forcing: TeacherForcing
    ) -> tf.Tensor:
        """Returns [N, V] for the factual caption's real words.

        Args:
            source: The styled captions.
            style: [B, style_size], the embeddings of their styles.
            previous: [T, B, E], the embeddings of `forcing.previous`.
            forcing: The factual captions.
        """
        batch_size, steps = tf.unstack(tf.shape(source.present))
        inputs = tf.concat([source.words, tf.repeat(style[:, None], steps, axis=1)], axis=-1)
        encoded = self.encoder(inputs, tf.zeros([batch_size, self.encoder.units]))
        is_last = source.present - tf.pad(source.present[:, 1:], [[0, 0], [0, 1]])
        summary = tf.reduce_sum(is_last[..., None] * encoded, axis=1)
        decoded = self.decoder(tf.transpose(previous, [1, 0, 2]), summary)
        attended = self.attention(decoded, encoded, source.present)
        return self.head(forcing.real(tf.transpose(attended, [1, 0, 2])))


class Networks:
    """The four networks and their optimizers. The shared embeddings are the generator's."""

    def __init__(
        self, generator: Generator, manifest: Manifest, method: MethodConfig, config: JointConfig
    ) -> None:
        self.generator = generator
        # The paper gives no sizes for these two, so they have the layer's defaults.
        self.critic = HighwayCNN(manifest.config.word_size, 1)
        self.classifier = HighwayCNN(manifest.config.word_size, manifest.style_count)
        self.translator = Translator(manifest, config.translator_units)
        self.optimizers: dict[str, Adam] = {}
        self.state: dict[str, Any] = {}
        shares = dict.fromkeys(GATE_WEIGHTS, method.gate_rate_share)
        for name, rate, momentum in (
            ("generator", config.joint_learning_rate, 0.9),
            ("critic", config.critic_learning_rate, 0.5),  # Its target moves, so it needs less.
            ("classifier", config.critic_learning_rate, 0.9),
            ("translator", config.translator_learning_rate, 0.9),
        ):
            weights = named_variables(getattr(self, name))
            decay = method.final_rate_share if name == "generator" else 1.0
            self.optimizers[name] = Adam(
                weights, rate, method.clip_norm, decay, momentum, rate_shares=shares
            )
            self.state |= prefixed(f"{name}_adam", self.optimizers[name].state)
            if name != "generator":
                self.state |= prefixed(name, weights)


class JointTask:
    """Several critic updates, then one of G, C and T (Eq. 8).

    Args:
        networks: Shared with the warm-up.
        streams: `pairs`, photos with their factual captions and a style to write in; `real`,
            sentences of every style; `critic_photos` and `critic_real`, the same for all of the
            critic's updates; and `likelihood`, pretraining's. One whose loss is off may be absent.
        rules: Soft words keep to the same vocabulary as decoded ones.
        config: The weights of the losses, and the temperature.
        styles: Their names, in the order of their numbers.
        warm_up: Freezes the generator, and makes one critic update a step.
    """

    def __init__(
        self,
        networks: Networks,
        streams: Mapping[str, Stream],
        rules: TokenRules,
        config: JointConfig,
        styles: Sequence[str],
        warm_up: bool = False,
    ) -> None:
        self.name = "warm_up" if warm_up else "joint"
        self.streams, self.batch_size = streams, streams["pairs"].batch_size
        self.state: Mapping[str, Any] = {} if warm_up else networks.state
        self.networks, self._rules, self._config, self._warm_up = networks, rules, config, warm_up
        self._embeddings = networks.generator.embeddings
        self._content_scale = scale_by_style(config, "content_scale", styles)

    def dataset(self, numbers: range, context: tf.distribute.InputContext) -> tf.data.Dataset:
        return dataset(self.streams, numbers, context)

    def step(self, batches: Mapping[str, Batch], noise: Noise, progress: tf.Tensor) -> Metrics:
        config = self._config
        temperature = tf.constant(config.temperature)
        if config.final_temperature and not self._warm_up:
            temperature *= (config.final_temperature / config.temperature) ** progress
        metrics = {"temperature": temperature}
        if config.adversarial_weight:
            metrics |= self._train_critic(batches, temperature, noise, progress)

        # A persistent tape would keep a copy of the weights for each word of the rollout.
        with tf.GradientTape() as tape:
            fake = self.rollout(batches["pairs"], temperature, noise)
            if self._warm_up:
                fake = SoftText(*map(tf.stop_gradient, fake))
            losses = self.generator_losses(fake, batches, noise)
            total = sum(getattr(config, f"{name}_weight") * loss for name, loss in losses.items())

        # T's own loss is its term of G's, but for a factor that Adam cancels: one pass serves both.
        learners = {"generator": not self._warm_up, "translator": config.translation_weight}
        optimizers = self.networks.optimizers
        variables = {name: optimizers[name].variables for name, on in learners.items() if on}
        gradients = tape.gradient(total, variables) if variables and losses else {}
        if config.classification_weight:
            with tf.GradientTape() as tape:
                metrics["classifier_loss"] = self._classifier_loss(fake, batches)
            own = optimizers["classifier"].variables
            gradients["classifier"] = tape.gradient(metrics["classifier_loss"], own)
        for name, own in gradients.items():
            metrics[f"{name}_gradient_norm"] = optimizers[name].apply(own, progress)
        metrics["caption_length"] = tf.reduce_mean(tf.reduce_sum(fake.present, axis=1))
        return metrics | {f"{name}_loss": loss for name, loss in losses.items()}

    def rollout(self, photos: Batch, temperature: tf.Tensor, noise: Noise) -> SoftText:
        """`G(x, s)` as soft words."""
        generator, config = self.networks.generator, self._config
        seed = noise.seed()

        def adjust(logits: tf.Tensor, position: tf.Tensor) -> tf.Tensor:
            if config.gumbel_scale:
                own_seed = tf.random.experimental.stateless_fold_in(
                    seed, tf.cast(position, tf.int64)
                )
                uniform = tf.random.stateless_uniform(tf.shape(logits), own_seed, 1e-20)
                logits -= config.gumbel_scale * tf.math.log(-tf.math.log(uniform))
            return (logits + self._rules.banned) * (1 / temperature)

        def step(word: tf.Tensor, state: Any) -> tuple[tf.Tensor, Any]:
            if not config.feedback_gradient:
                word = tf.stop_gradient(word)
            elif config.feedback_clip:
                # Each loss is a mean over the batch.
                limit = config.feedback_clip / tf.cast(tf.size(photos.styles), tf.float32)
                word = clip_gradient(word, limit)
            return generator.soft_step(word, state)

        state = generator.start(photos.features, photos.styles)
        table, length = self._shared(self._embeddings.words), config.rollout_length
        return SoftText(*soft_rollout(step, state, table, adjust, length, generator.compute_dtype))

    def generator_losses(
        self, fake: SoftText, batches: Mapping[str, Batch], noise: Noise
    ) -> dict[str, tf.Tensor]:
        """Returns the terms of Eq. 8 that are on, unweighted."""
        networks, config, pairs = self.networks, self._config, batches["pairs"]
        losses = {}
        if config.adversarial_weight and not self._warm_up:
            losses["adversarial"] = -tf.reduce_mean(networks.critic(*fake))  # Eq. 5
        if config.classification_weight:
            losses["classification"] = self._style_loss(fake, pairs.styles)  # Eq. 6
        if config.translation_weight:
            losses["translation"] = self._translation_loss(fake, pairs)  # Eq. 7
        if config.likelihood_weight and not self._warm_up:
            batch, stream = batches["likelihood"], self.streams["likelihood"]
            losses["likelihood"] = likelihood_loss(
                networks.generator, batch, stream, noise
            )  # Eq. 4
        if config.content_weight and not self._warm_up:
            stream, scale = self.streams["pairs"], tf.gather(self._content_scale, pairs.styles)
            losses["content"] = likelihood_loss(networks.generator, pairs, stream, noise, scale)
        return losses

    def _shared(self, table: tf.Tensor) -> tf.Tensor:
        return table if self._config.table_gradient else tf.stop_gradient(table)

    def _classifier_loss(self, fake: SoftText, batches: Mapping[str, Batch]) -> tf.Tensor:
        real = batches["real"]
        loss = self._style_loss(self._embeddings.text(real.words), real.styles)
        if self._config.classifier_learns_generated:
            loss += self._style_loss(fake, batches["pairs"].styles)
        return loss

    def _style_loss(self, text: SoftText, styles: tf.Tensor) -> tf.Tensor:
        logits = self.networks.classifier(*text)
        return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(styles, logits))

    def _translation_loss(self, fake: SoftText, pairs: Batch) -> tf.Tensor:
        forcing = TeacherForcing.of(pairs.words)
        style = tf.gather(self._shared(self._embeddings.styles), pairs.styles)
        previous = tf.gather(self._shared(self._embeddings.words), forcing.previous)
        logits = self.networks.translator.logits(fake, style, previous, forcing)
        return per_word(forcing.total_loss(logits), pairs, self.streams["pairs"])

    def _train_critic(
        self,
        batches: Mapping[str, Batch],
        temperature: tf.Tensor,
        noise: Noise,
        progress: tf.Tensor,
    ) -> Metrics:
        critic, optimizer = self.networks.critic, self.networks.optimizers["critic"]
        updates = self.streams["critic_real"].batch_size // self.streams["pairs"].batch_size
        # The generator does not change between these updates, so one rollout serves them all.
        fakes = self.rollout(batches["critic_photos"], temperature, noise)
        reals = self._embeddings.text(batches["critic_real"].words)
        for update in range(updates):
            real, fake = take((reals, fakes), tf.range(update, tf.shape(fakes.present)[0], updates))
            with tf.GradientTape() as tape:
                estimate = wasserstein_estimate(critic, real, fake)
                loss = -estimate
                if self._config.critic_constraint == "penalty":
                    penalty = gradient_penalty(critic, real, fake, noise)
                    loss += PENALTY_WEIGHT * penalty
            norm = optimizer.apply(tape.gradient(loss, optimizer.variables), progress)
            if self._config.critic_constraint == "clip":
                optimizer.clip_weights(WEIGHT_BOUND)
        return {"wasserstein_estimate": estimate, "critic_loss": loss, "critic_gradient_norm": norm}


def wasserstein_estimate(critic: Critic, real: SoftText, fake: SoftText) -> tf.Tensor:
    """`E[D(real)] - E[D(fake)]`, which the critic maximises (Eq. 5, in the form of 3.8)."""
    return tf.reduce_mean(critic(*real)) - tf.reduce_mean(critic(*fake))


def gradient_penalty(critic: Critic, real: SoftText, fake: SoftText, noise: Noise) -> tf.Tensor:
    """`E[(|grad D| - 1)^2]` at random points between real and fake (Gulrajani et al. 2017)."""
    steps = tf.maximum(tf.shape(real.present)[1], tf.shape(fake.present)[1])
    real, fake = real.padded(steps), fake.padded(steps)
    share = noise.uniform(tf.shape(real.present[:, :1]))
    words = fake.words + share[..., None] * (real.words - fake.words)
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(words)
        scores = critic(words, fake.present + share * (real.present - fake.present))
    squares = tf.reduce_sum(tf.square(tape.gradient(scores, words)), axis=[1, 2])
    # The root of exactly 0, which a constant critic gives, has no finite gradient.
    return tf.reduce_mean(tf.square(tf.sqrt(squares + 1e-12) - 1))
