import hashlib
import json
import os

import numpy as np
import pytest
from PIL import Image

from mscap_tf.errors import InputError
from mscap_tf.media import frames
from mscap_tf.media.frames import encode_media
from mscap_tf.papers import encoders
from mscap_tf.papers.encoders import load_encoder
from mscap_tf.papers.feature_cache import FeatureStore, cached_features
from mscap_tf.papers.feature_files import read_features_files

ROWS = np.arange(6, dtype=np.float32).reshape(3, 2)


@pytest.fixture
def reads(monkeypatch, tmp_path):
    """The photos that were decoded."""
    monkeypatch.setenv("MSCAP_CACHE", str(tmp_path / "cache"))
    seen, read_frames = [], frames.read_frames
    monkeypatch.setattr(
        frames, "read_frames", lambda path: seen.append(path.name) or read_frames(path)
    )
    return seen


def grey_photos(folder, levels):
    for name, level in levels.items():
        Image.new("RGB", (4, 4), (level,) * 3).save(folder / name, "BMP")
        os.utime(folder / name, (0, 0))
    return {name: folder / name for name in levels}


def cached_levels(photos):
    table, errors = cached_features("pixels", photos)
    assert not errors
    return np.round((table.of(list(photos))[:, 0] + 1) * 127.5).tolist()


def test_only_changed_content_or_a_changed_way_of_reading_is_encoded_again(
    tmp_path, reads, monkeypatch
):
    assert cached_levels(grey_photos(tmp_path, {"a": 1, "b": 2})) == [1, 2]
    reads.clear()
    assert cached_levels(grey_photos(tmp_path, {"a": 9, "renamed": 2})) == [9, 2]
    assert reads == ["a"]
    monkeypatch.setattr("mscap_tf.papers.feature_cache.CACHE_VERSION", -1)
    cached_levels({"b": tmp_path / "b"})
    assert reads == ["a", "b"]


def test_the_first_caches_features_are_not_used_and_a_run_keeps_its_digest(tmp_path, reads):
    """That cache may hold photos that were read without their colour profiles."""
    photos, name = grey_photos(tmp_path, {"a": 7}), hashlib.sha256(b"preprocessing 1").hexdigest()
    key = hashlib.sha256(photos["a"].read_bytes()).digest()
    old = FeatureStore(tmp_path / "cache/features/v1" / name[:32])
    old.add({key: np.ones(768)})
    assert cached_levels(photos) == [7]
    assert cached_features("pixels", photos)[0].digest == old.table({"a": key}).digest


def test_an_encoders_fingerprint_follows_its_weights(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    fingerprints = set()
    for weights in (b"one", b"two"):
        (tmp_path / "model.safetensors").write_bytes(weights)
        fingerprints.add(encoders.encoder_fingerprint(str(tmp_path)))
    assert len(fingerprints) == 2


def test_an_encoder_folder_cannot_name_code_to_import(tmp_path):
    config = {
        "class_name": "Thing",
        "module": "this",
        "architecture": "resnet18",
        "pretrained_cfg": {},
    }
    (tmp_path / "config.json").write_text(json.dumps(config))
    (tmp_path / "model.safetensors").touch()
    with pytest.raises(InputError, match="is not a ResNet"):
        load_encoder(str(tmp_path))


def test_resnet18_sees_that_a_mirrored_photo_is_the_same_scene(real_data):
    paths = sorted((real_data / "coco/train2017").glob("*.jpg"))[:6]
    mirrored = [Image.open(path).transpose(Image.Transpose.FLIP_LEFT_RIGHT) for path in paths]
    try:
        encoder = load_encoder("resnet18")
    except InputError as error:
        pytest.skip(f"needs the encoder's weights: {error}")
    features = np.array(list(encode_media(encoder, [*paths, *mirrored])))
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    similarity = features[:6] @ features[6:].T
    assert features.shape == (12, 512)
    assert similarity.diagonal().min() > 0.85 > similarity[~np.eye(6, dtype=bool)].max()


@pytest.mark.parametrize("cut_file", ["rows", "keys"])
def test_a_store_cut_mid_write_keeps_its_whole_rows_and_goes_on(tmp_path, cut_file):
    keys = [bytes([n]) * 32 for n in range(3)]
    FeatureStore(tmp_path).add(dict(zip(keys[:2], ROWS[:2], strict=True)))
    os.truncate(tmp_path / cut_file, (tmp_path / cut_file).stat().st_size - 3)
    store = FeatureStore(tmp_path)
    assert [key in store for key in keys] == [True, False, False]
    store.add({keys[2]: ROWS[2], keys[1]: ROWS[1]})
    table = FeatureStore(tmp_path).table(dict(zip("abc", keys, strict=True)))
    np.testing.assert_array_equal(table.of("abc"), ROWS)


def test_features_files_join_however_numpy_saved_them(tmp_path):
    np.savez(tmp_path / "a.npz", ids=["a", "b", "c"], features=ROWS)
    other = np.asfortranarray(ROWS + 10, np.float16)
    np.savez_compressed(tmp_path / "b.npz", ids=[b"d", b"e", b"f"], features=other)
    table = read_features_files([tmp_path / "a.npz", tmp_path / "b.npz"])
    np.testing.assert_array_equal(table.of("fa"), [[14, 15], [0, 1]])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"ids": np.array(["a", "b", {}], object)}, "ids must be a list of text"),
        ({"ids": ["a", "b", "a"]}, "the id 'a' has more than one row"),
        ({"features": ROWS[:2]}, "not 3 rows of numbers"),
        ({"features": ROWS * [[1], [np.nan], [1]]}, "row 2 has a value that is not finite"),
        ({"format_version": 2}, "has format version 2"),
    ],
)
def test_a_bad_features_file_is_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "f.npz", **{"ids": ["a", "b", "c"], "features": ROWS} | arrays)
    with pytest.raises(InputError, match=rf"f\.npz: .*{message}"):
        read_features_files([tmp_path / "f.npz"])
