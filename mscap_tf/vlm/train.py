"""Trains an adapter for all its tasks at once."""

import contextlib
import hashlib
import logging
import math
import random
from collections.abc import Mapping, Sequence
from pathlib import Path

import keras
import numpy as np

from mscap_tf.errors import InputError
from mscap_tf.model import Controls
from mscap_tf.support.hub import absolute_address
from mscap_tf.training import run_folder
from mscap_tf.training.board import Board
from mscap_tf.training.loop import Phase, Trainer, join_cluster, prefixed
from mscap_tf.training.optimizer import Adam
from mscap_tf.vlm.adapter import DESCRIBE, FACTUAL, GENERAL, Adapter, read_adapter
from mscap_tf.vlm.backbone import Backbone
from mscap_tf.vlm.corpus import Corpus
from mscap_tf.vlm.decoder import Decoder, load_decoder, shared_weights
from mscap_tf.vlm.examples import Examples, described_photos
from mscap_tf.vlm.family import AdapterConfig, TrainConfig
from mscap_tf.vlm.keras_runtime import KerasRuntime
from mscap_tf.vlm.prompts import Prompts
from mscap_tf.vlm.task import AdapterTask, Row, pack
from mscap_tf.vlm.writer import Writer

_log = logging.getLogger(__name__)

_HELD_OUT_EVERY = 100
_SAMPLES = 3
_FINAL_RATE_SHARE = 0.03
# U's entries start small, and an S's at one.
_RATE_SHARES = {"u": 0.4, "v": 1.0, "s": 2.0}


def train(config: TrainConfig, corpus: Corpus, photos: Path) -> None:
    """Trains to the end, or resumes."""
    folder, settings = Path(config.run.model_dir).expanduser(), config.adapter
    identity = {
        **vars(settings),
        "method": config.sources.method,
        "init_from": bool(config.sources.init_from),
        "training sentences (digest)": hashlib.sha256(repr(corpus).encode()).hexdigest(),
    }
    run_folder.check_same_run(folder, identity)
    cluster = join_cluster(config.run.distribute)
    if settings.batch_size % (replicas := cluster.strategy.num_replicas_in_sync):
        raise InputError(
            f"batch_size is {settings.batch_size}: {replicas} replicas cannot share it"
        )
    with run_folder.exclusive_use(folder) if cluster.is_chief else contextlib.nullcontext():
        backbone = Backbone(config.sources.base)
        described = corpus.descriptions if settings.photo_repeats else {}
        tokens = described_photos(backbone, photos, described) if described else []
        rows, held_out = _rows(corpus, Prompts(backbone), tokens, settings)
        if cluster.is_chief:
            run_folder.record_run(folder, identity)

        keras.utils.set_random_seed(settings.seed)
        with cluster.strategy.scope():
            decoder, s = _first_weights(config, backbone, list(corpus.patterns))
            shared = shared_weights(decoder)
            weights = shared | prefixed("s", {str(n): each for n, each in enumerate(s.values())})
            shares = {name: _RATE_SHARES[name[0]] for name in weights}
            adam = Adam(weights, settings.learning_rate, 1.0, _FINAL_RATE_SHARE, rate_shares=shares)
        task = AdapterTask(
            backbone, decoder, s, adam, rows, (settings.batch_size, settings.row_length)
        )

        def adapter() -> Adapter:
            return Adapter(absolute_address(config.sources.base), _values(shared), _values(s))

        runtime = KerasRuntime(backbone, adapter(), decoder)

        def validate(phase: Phase, step: int, board: Board) -> float:
            loss = task.mean_loss(held_out)
            board.scalars(step, {"validation/loss": loss})
            _log.info("Step %d: the loss on held-out scenes is %.3f.", step, loss)
            _log_samples(Writer(backbone, adapter(), runtime), corpus, step, board)
            return -loss

        steps = len(rows) // settings.batch_size
        phase = Phase("voices", [(task, steps)], styles=range(len(corpus.patterns)))
        trainer = Trainer(
            weights, lambda to: adapter().save(to), [phase], config.run, cluster, settings.seed
        )
        trainer.train(validate, settings.validations)


def _rows(
    corpus: Corpus, prompts: Prompts, photos: list[tuple[np.ndarray, str]], settings: AdapterConfig
) -> tuple[list[Row], list[Row]]:
    """Returns the rows of the whole run, and those of held-out scenes."""
    examples = Examples(corpus, prompts, settings.voices_per_scene, settings.seed)
    order = random.Random(settings.seed)
    held_out = list(examples.of_scenes(corpus.scenes[::_HELD_OUT_EVERY], 1))
    scenes = [scene for number, scene in enumerate(corpus.scenes) if number % _HELD_OUT_EVERY]
    run = []
    for number in range(math.ceil(settings.epochs)):
        epoch = [
            *examples.of_scenes(scenes, settings.captions_per_style),
            *examples.of_photos(photos * settings.photo_repeats),
            *examples.reversed(),
        ]
        run += order.sample(epoch, round(len(epoch) * min(1, settings.epochs - number)))
    return pack(run, settings.row_length), pack(held_out, settings.row_length)


def _first_weights(
    config: TrainConfig, backbone: Backbone, styles: Sequence[str]
) -> tuple[Decoder, dict[str, keras.Variable]]:
    """V starts at zero and S at the identity, so that training starts from the pretrained model."""
    dtype, settings = config.run.precision.removeprefix("mixed_"), config.adapter
    if config.sources.init_from:
        start = read_adapter(Path(config.sources.init_from).expanduser())
        decoder, known, new = load_decoder(backbone, start, dtype), start.s, start.s[GENERAL]
    else:
        decoder = Decoder(
            backbone.sizes, backbone.tensor, settings.rank, settings.factored_layers, dtype
        )
        known, new = {}, np.tile(np.eye(settings.rank), (len(decoder.factored), 1, 1))
    names = [DESCRIBE, GENERAL, *styles]
    return decoder, {
        n: keras.Variable(np.float32(known.get(n, new)), dtype="float32") for n in names
    }


def _values(variables: Mapping[str, keras.Variable]) -> dict[str, np.ndarray]:
    return {name: each.numpy() for name, each in variables.items()}


def _log_samples(writer: Writer, corpus: Corpus, step: int, board: Board) -> None:
    held_out = corpus.scenes[::_HELD_OUT_EVERY]
    for number, scene in enumerate(held_out[:: math.ceil(len(held_out) / _SAMPLES)]):
        captions = {FACTUAL: scene.scene}
        for style in corpus.patterns:
            captions[style] = "".join(writer.write(scene.scene, number, style, Controls())[:1])
        board.sample(step, number, None, captions)
