"""Embeds a memory's scenes, and trains its critic on labelled pairs of a photo and a text."""

import hashlib
import logging
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import keras
import numpy as np
import safetensors
import tensorflow as tf

from mscap_tf.errors import InputError
from mscap_tf.layers.noise import Noise
from mscap_tf.media.photos import read_photo
from mscap_tf.memory import store
from mscap_tf.memory.critic import DESCRIPTIONS, GRADES, NETWORKS, QUICK, SCENES, critic_logits
from mscap_tf.memory.encoder import SIGLIP, PhotoEncoder, locate_siglip, square_picture
from mscap_tf.memory.family import CriticConfig, TrainConfig
from mscap_tf.memory.labels import Labels
from mscap_tf.memory.matching import Matcher
from mscap_tf.memory.report import report
from mscap_tf.memory.scenes import Scenes
from mscap_tf.memory.served import TENSORFLOW
from mscap_tf.siglip import checkpoint
from mscap_tf.siglip.towers import TextTower
from mscap_tf.support.arrays import read_arrays, write_arrays
from mscap_tf.support.files import cache_dir
from mscap_tf.support.hub import absolute_address, fingerprint
from mscap_tf.support.progress import progress_bar
from mscap_tf.training import run_folder
from mscap_tf.training.board import Board
from mscap_tf.training.loop import Metrics, Phase, Trainer, join_cluster, prefixed
from mscap_tf.training.optimizer import Adam

_log = logging.getLogger(__name__)

_TEXTS_AT_ONCE, _TEXTS_PER_SAVE = 8, 512


class Examples(NamedTuple):
    """For the `scenes` network, `measures` has the quick ones and then SmolVLM's."""

    measures: np.ndarray
    grades: np.ndarray


class CriticTask:
    """The three networks learn side by side, each from all its labels at every step."""

    name = "critic"

    def __init__(self, examples: Mapping[str, Examples], config: CriticConfig) -> None:
        self._examples, self._penalty = examples, config.weight_penalty
        self.batch_size = sum(len(each.grades) for each in examples.values())
        self._quick_width = examples[QUICK].measures.shape[1]
        self.weights: dict[str, keras.Variable] = {}
        for network, (measures, _) in examples.items():
            mean, deviation = measures.mean(0), measures.std(0) + 0.01
            if network == SCENES:  # The quick network's logits stand in for its measures.
                mean = np.r_[np.zeros(GRADES), mean[self._quick_width :]]
                deviation = np.r_[np.ones(GRADES), deviation[self._quick_width :]]
            for name, values in ("mean", mean), ("deviation", deviation):
                self.weights[f"{network}/{name}"] = keras.Variable(
                    np.asarray(values, np.float32), trainable=False
                )
            hidden = config.hidden_units
            shapes = {
                "linear": (len(mean), GRADES),
                "hidden": (len(mean), hidden),
                "output": (hidden, GRADES),
            }
            for name, (inputs, outputs) in shapes.items():
                layer = keras.layers.Dense(outputs)
                layer.build((None, inputs))
                self.weights |= prefixed(f"{network}/{name}", {w.name: w for w in layer.weights})
        self._adam = Adam(self.weights, config.learning_rate, 10.0, final_rate_share=0.05)
        self.state: Mapping[str, tf.Variable] = self._adam.state

    def dataset(self, numbers: range, context: tf.distribute.InputContext) -> tf.data.Dataset:
        return tf.data.Dataset.from_tensors(dict(self._examples)).repeat()

    def step(self, batches: Mapping[str, Examples], noise: Noise, progress: tf.Tensor) -> Metrics:
        with tf.GradientTape() as tape:
            losses = self.losses(batches)
            total = sum(losses.values()) + sum(
                self._penalty
                * tf.reduce_sum(weight**2)
                / len(self._examples[name.split("/")[0]].grades)
                for name, weight in self.weights.items()
                if name.endswith("kernel")
            )
        self._adam.apply(tape.gradient(total, self._adam.variables), progress)
        return losses

    def losses(self, examples: Mapping[str, Examples]) -> Metrics:
        weights, losses = {name: each.value for name, each in self.weights.items()}, {}
        for network, (measures, grades) in examples.items():
            measures, grades = tf.convert_to_tensor(measures), tf.convert_to_tensor(grades)[:, None]
            if network == SCENES:
                quick = critic_logits(TENSORFLOW, weights, QUICK, measures[:, : self._quick_width])
                measures = tf.concat([tf.stop_gradient(quick), measures[:, self._quick_width :]], 1)
            logits = critic_logits(TENSORFLOW, weights, network, measures)
            # Each logit learns only from the texts that reached the grade below its own.
            reached, passed = (tf.cast(grades >= tf.range(GRADES) + n, tf.float32) for n in (0, 1))
            errors = reached * tf.nn.sigmoid_cross_entropy_with_logits(passed, logits)
            losses[f"{network}_loss"] = tf.reduce_mean(tf.reduce_sum(errors, 1))
        return losses


def train(config: TrainConfig, scenes: Scenes, labels: Labels, photos: Path) -> str:
    """Trains to the end, or resumes. Returns how the critic does on the validation photos."""
    folder, settings = Path(config.run.model_dir).expanduser(), config.critic
    siglip = absolute_address(settings.siglip)
    digest = hashlib.sha256(repr((scenes.texts, labels.grades)).encode()).hexdigest()
    identity = {**vars(settings), "scenes and labels (digest)": digest}
    run_folder.check_same_run(folder, identity)
    if config.run.distribute != "off":
        raise InputError("the critic trains in seconds on one machine: leave out --distribute")
    with run_folder.exclusive_use(folder):
        run_folder.record_run(folder, identity)
        features = dict(photo_features(siglip, photos, labels.grades))
        learning = [name for name in labels.grades if name not in labels.validation]
        units = [features[name] / np.linalg.norm(features[name]) for name in learning]
        fixed = {"embeddings": _embeddings(siglip, scenes), "typical_photo": np.mean(units, 0)}
        learned, held_out = (
            _examples(Matcher(scenes, fixed), scenes, labels, {n: features[n] for n in names})
            for names in (learning, sorted(labels.validation))
        )
        keras.utils.set_random_seed(settings.seed)
        task = CriticTask(learned, settings)

        def memory() -> store.Memory:
            weights = {name: each.numpy() for name, each in task.weights.items()}
            return store.Memory(scenes, siglip, weights | fixed)

        def validate(phase: Phase, step: int, board: Board) -> float:
            losses = {name: float(each) for name, each in task.losses(held_out).items()}
            board.scalars(step, prefixed("validation", losses))
            _log.info("Step %d: the validation loss is %.3f.", step, sum(losses.values()))
            return -sum(losses.values())

        phases = [Phase("critic", [(task, settings.steps)], styles=[0])]
        cluster = join_cluster("off")
        trainer = Trainer(
            task.weights, lambda to: memory().save(to), phases, config.run, cluster, 0
        )
        trainer.train(validate, settings.validations)
    return report(memory(), labels, features)


def photo_features(
    siglip: str, folder: Path, names: Collection[str]
) -> Iterator[tuple[str, np.ndarray]]:
    """In int8, as in use."""
    encoder = PhotoEncoder(siglip, "litert")
    for name in progress_bar("Encoding photos", len(names), iterable=names):
        pixels = square_picture([read_photo(folder / name)], encoder.image_size)
        path = _cache(siglip) / f"{hashlib.sha256(pixels.tobytes()).hexdigest()[:32]}.npz"
        if not path.exists():
            write_arrays(path, {"features": encoder(pixels)})
        yield name, read_arrays(path)["features"]


def _cache(siglip: str) -> Path:
    return cache_dir() / "critic" / fingerprint(locate_siglip(siglip) / checkpoint.WEIGHTS_FILE)


def _embeddings(siglip: str, scenes: Scenes) -> np.ndarray:
    """Only scenes that are new to both the package and the cache are embedded."""
    cache, known = _cache(siglip), dict[str, np.ndarray]()
    for folder in [store.SHIPPED] * (siglip == SIGLIP) + [cache]:
        if (folder / store.EMBEDDINGS_FILE).exists():
            known |= store.read_embeddings(folder)
    if new := [text for text in scenes.texts if text not in known]:
        files = locate_siglip(siglip, checkpoint.TOKENIZER_FILE)
        with safetensors.safe_open(files / checkpoint.WEIGHTS_FILE, "np") as weights:
            tower, scale = TextTower(files), np.exp(weights.get_tensor("logit_scale"))
        with progress_bar("Embedding scenes", len(new), unit="scene") as bar:
            for start in range(0, len(new), _TEXTS_AT_ONCE):
                rows = tower(texts := new[start : start + _TEXTS_AT_ONCE])
                rows = np.asarray(
                    scale * rows / np.linalg.norm(rows, axis=1, keepdims=True), np.float16
                )
                known |= zip(texts, rows, strict=True)
                bar.update(len(texts))
                if start % _TEXTS_PER_SAVE == 0 or texts[-1] == new[-1]:
                    store.write_embeddings(cache, known)
    return np.stack([known[text] for text in scenes.texts])


def _examples(
    matcher: Matcher, scenes: Scenes, labels: Labels, features: Mapping[str, np.ndarray]
) -> dict[str, Examples]:
    """A label of a scene that the tables no longer have is passed over."""
    numbers = {text: number for number, text in enumerate(scenes.sentences)}
    rows: dict[str, list[tuple[np.ndarray, int]]] = {network: [] for network in NETWORKS}

    def add(
        network: str, texts: list[str], measures: np.ndarray, grades: Mapping[str, int]
    ) -> None:
        firsts = dict(reversed(list(zip(texts, measures, strict=True))))
        rows[network] += [(row, grades[text]) for text, row in firsts.items() if text in grades]

    for photo, own in features.items():
        near, grades = matcher.nearby(own), labels.grades[photo]
        found = matcher.candidates(near)
        add(
            QUICK, [scenes.sentences[n] for n in found], matcher.quick_measures(near, found), grades
        )
        if photo in labels.offers:
            asked, offer = labels.offers[photo]
            found, words = (
                np.array([numbers.get(e, 0) for e in asked]),
                scenes.word_ids(offer.texts),
            )
            both = matcher.quick_measures(near, found), matcher.scene_measures(found, offer, words)
            add(SCENES, [each * (each in numbers) for each in asked], np.hstack(both), grades)
            add(DESCRIPTIONS, offer.texts, matcher.description_measures(near, offer, words), grades)
    if empty := [network for network, own in rows.items() if not own]:
        raise InputError(f"the learning and the validation photos both need labelled {empty[0]}")
    return {
        network: Examples(
            np.asarray([row for row, _ in own], np.float32),
            np.asarray([g for _, g in own], np.int32),
        )
        for network, own in rows.items()
    }
