"""A tiny random checkpoint against keras-hub's layers, and the real one against PyTorch's."""

import json
import re
import shutil
from pathlib import Path

import huggingface_hub
import keras_hub
import numpy as np
import pytest
import sentencepiece
from safetensors.numpy import load_file, save_file
from sklearn.metrics.pairwise import cosine_similarity

from mscap_tf import InputError
from mscap_tf.media.frames import encode_media
from mscap_tf.papers.config import PRETRAINED
from mscap_tf.papers.encoders import REVISIONS, load_encoder
from mscap_tf.siglip.towers import ImageTower, TextTower, merged

WIDTH, HEADS, POSITIONS, PIECES = 8, 2, 9, 24
SIZES = {"hidden_dim": WIDTH, "num_layers": 2, "num_heads": HEADS, "intermediate_dim": 12}
TEXTS = ["a dog runs", "a red cat sits on the grass", "two dogs", "the sun sets"]
RENAMED = {
    "^embedding": "embeddings",
    "encoder_block_": "encoder.layers.",
    r"(embeddings|kernel|gamma)$": "weight",
    "beta": "bias",
    "query": "q_proj",
    "key": "k_proj",
    "value": "v_proj",
    "attention_output": "out_proj",
    r"variable.*": "probe",
    "/": ".",
}


def randomized(tower, prefix, last_norm):
    """Returns the new weights, under the names and in the layout of the published checkpoint."""
    tensors, random = {}, np.random.default_rng(0)
    for weight in tower.trainable_weights:
        weight.assign(random.normal(0, 0.5, weight.shape))
        name, values = weight.path.replace("post_layer_norm", last_norm), weight.numpy()
        if name.endswith("patch_embedding/kernel"):
            values = values.transpose(3, 2, 0, 1)
        elif name.endswith("kernel"):
            values = (values.reshape(WIDTH, WIDTH) if values.ndim == 3 else values).T
        elif name.endswith("bias"):
            values = values.ravel()
        for old, new in RENAMED.items():
            name = re.sub(old, new, name)
        tensors[f"{prefix}.{name}"] = np.ascontiguousarray(values)
    return tensors


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    folder = tmp_path_factory.mktemp("siglip")
    image = keras_hub.models.SigLIPVisionEncoder(patch_size=4, image_shape=(12, 12, 3), **SIZES)
    text = keras_hub.models.SigLIPTextEncoder(PIECES, WIDTH, max_sequence_length=POSITIONS, **SIZES)
    tensors = randomized(image, "vision_model", "post_layernorm")
    tensors |= randomized(text, "text_model", "final_layer_norm")
    pool = "vision_model.head.attention"
    for kind in ("weight", "bias"):
        parts = [tensors.pop(f"{pool}.{part}_proj.{kind}") for part in "qkv"]
        tensors[f"{pool}.in_proj_{kind}"] = np.concatenate(parts)
    save_file(tensors, folder / "model.safetensors")
    tower = {"num_attention_heads": HEADS}
    config = {"model_type": "siglip", "vision_config": tower, "text_config": tower}
    (folder / "config.json").write_text(json.dumps(config))
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(TEXTS),
        model_prefix=folder / "spiece",
        vocab_size=PIECES,
        hard_vocab_limit=False,
        minloglevel=2,
    )
    return str(folder), image, text


def test_the_image_tower_equals_keras_hubs(checkpoint):
    folder, oracle, _ = checkpoint
    pixels = np.random.default_rng(1).uniform(0, 255, (3, 12, 12, 3))
    expected = oracle({"images": pixels / 127.5 - 1})
    np.testing.assert_allclose(load_encoder(folder)(pixels), expected, atol=1e-4)


@pytest.mark.parametrize("length", [9, 12])
def test_merging_equals_a_plain_loop(length):
    random = np.random.default_rng(length)
    tokens, keys = np.float32(random.normal(size=(2, 4, length, 5)))
    sizes = np.float32(random.integers(1, 5, (4, length)))
    for *found, own, size, key in zip(
        *merged(tokens, sizes, keys, 3), tokens, sizes, keys, strict=True
    ):
        pairs = [
            max((likeness, 2 * n, 2 * m + 1) for m, likeness in enumerate(row))
            for n, row in enumerate(cosine_similarity(key[::2], key[1::2]))
        ]
        groups = {n: [n] for n in range(length)}
        for _, even, odd in sorted(pairs)[-3:]:
            groups[odd] += groups.pop(even)
        means = [np.average(own[each], 0, size[each]) for each in groups.values()]
        np.testing.assert_allclose(found[0], means, atol=1e-5)
        np.testing.assert_allclose(found[1], [size[each].sum() for each in groups.values()])


def test_merging_only_like_patches_changes_nothing(checkpoint):
    plain, merging = (ImageTower(Path(checkpoint[0]), each) for each in (False, True))
    pixels = np.zeros((2, 12, 12, 3), np.float32)
    pixels[0, :4, 4:8], pixels[1, 4:8, :4] = 255, 200
    assert not np.allclose(merging(pixels), plain(pixels), atol=1e-3)
    for tower in plain, merging:  # Only their places told the black patches apart.
        places = tower.weights["embeddings.position_embedding.weight"]
        places.assign(0 * places)
    np.testing.assert_allclose(merging(pixels), plain(pixels), atol=1e-4)


def test_the_text_tower_equals_keras_hubs_on_plain_padded_text(checkpoint):
    folder, _, oracle = checkpoint
    pieces = sentencepiece.SentencePieceProcessor(f"{folder}/spiece.model").encode(TEXTS)
    ids = [(each[: POSITIONS - 1] + [1] * POSITIONS)[:POSITIONS] for each in pieces]
    found = TextTower(Path(folder))([f"{text.title()}." for text in TEXTS])
    np.testing.assert_allclose(found, oracle({"token_ids": np.array(ids)}), atol=1e-4)


def test_a_checkpoint_that_lacks_a_tensor_is_named(checkpoint, tmp_path):
    folder = shutil.copytree(checkpoint[0], tmp_path / "damaged")
    tensors = load_file(folder / "model.safetensors")
    del tensors["vision_model.head.probe"]
    save_file(tensors, folder / "model.safetensors")
    with pytest.raises(InputError, match="damaged: is damaged"):
        load_encoder(str(folder))


def test_the_real_encoder_gives_pytorchs_features(real_data):
    repository = PRETRAINED["siglip"].removeprefix("hf://")
    if not huggingface_hub.try_to_load_from_cache(
        repository, "model.safetensors", revision=REVISIONS[repository]
    ):
        pytest.skip("needs SigLIP's 812 MB, which the first `mscap caption` downloads")
    reference = np.load(real_data / "features" / "flickr8k-siglip.npz")
    paths = [next(real_data.glob(f"flickr8k/*/{name}")) for name in reference["ids"][::900]]
    ours, theirs = list(encode_media(load_encoder("siglip"), paths)), reference["features"][::900]
    assert cosine_similarity(ours, theirs).diagonal().min() > 0.999
