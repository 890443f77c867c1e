import struct

import numpy as np
import pytest

from mscap_tf.errors import InputError
from mscap_tf.media.clips import FRAMES
from mscap_tf.media.frames import encode_media, read_frames
from mscap_tf.papers.encoders import load_encoder
from tests.clips import write_clip


def brightening(count):
    return [np.full((32, 48, 3), 240 * n // count, np.uint8) for n in range(count)]


@pytest.mark.parametrize(
    ("name", "codec", "rate"),
    [
        ("a.avi", "mpeg4", 25),
        ("a.mp4", "libx264", 25),
        ("long.mp4", "libx264", 1),
        ("a.webm", "libvpx", 1),
    ],
)
def test_frames_are_evenly_spaced_and_their_features_are_averaged(tmp_path, name, codec, rate):
    clip = write_clip(tmp_path / name, brightening(80), codec, rate)
    levels = [frame.mean() for frame in read_frames(clip)]
    np.testing.assert_allclose(levels, 240 * (np.arange(FRAMES) + 0.5) / FRAMES, atol=4)
    [features] = encode_media(load_encoder("pixels"), [clip.read_bytes()])
    assert features.mean() == pytest.approx(np.mean(levels) / 127.5 - 1, abs=1e-3)


def test_a_short_clip_gives_each_frame_once(tmp_path):
    assert len(list(read_frames(write_clip(tmp_path / "a.mp4", brightening(3))))) == 3


def test_a_phones_rotation_is_honoured(tmp_path):
    stored = np.zeros((32, 48, 3), np.uint8)
    stored[:, :24] = 255
    # A phone held upright stores -90: the frame is turned clockwise, so its left becomes its top.
    frame = next(read_frames(write_clip(tmp_path / "a.mov", [stored] * 2, rotation=-90)))
    assert frame.shape == (48, 32, 3)
    assert frame[:20].mean() > 240 and frame[28:].mean() < 15


@pytest.mark.parametrize("turns", range(4))
def test_a_mirrored_clip_is_turned_and_then_mirrored(tmp_path, turns):
    stored = np.zeros((32, 48, 3), np.uint8)
    stored[:16, :16] = 255
    clip = write_clip(tmp_path / "a.mov", [stored] * 2, rotation=90 * turns, mirrored=True)
    np.testing.assert_allclose(next(read_frames(clip)), np.fliplr(np.rot90(stored, turns)), atol=20)


@pytest.mark.parametrize("first", [0, 30, 64])
def test_only_frames_that_an_edit_list_plays_are_sampled(tmp_path, first):
    clip = write_clip(tmp_path / "a.mp4", brightening(80), "libx264", rate=10)
    content = bytearray(clip.read_bytes())
    edit = content.rindex(b"elst") + 12
    whole, delay = struct.unpack_from(">II", content, edit)
    [ticks_a_second] = struct.unpack_from(">I", content, content.rindex(b"mdhd") + 16)
    struct.pack_into(">II", content, edit, whole * 16 // 80, delay + first * ticks_a_second // 10)
    levels = [frame.mean() for frame in read_frames(bytes(content))]
    np.testing.assert_allclose(levels, 3 * (first + np.arange(1, 16, 2)), atol=3)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_variable_frame_rate_is_sampled_by_time(tmp_path, name):
    dark, light = brightening(2)
    # Two seconds of twenty frames, then six seconds of four.
    ticks = [*range(20), 20, 40, 60, 79]
    clip = write_clip(tmp_path / name, [dark] * 20 + [light] * 4, ticks=ticks)
    levels = [frame.mean() for frame in read_frames(clip)]
    np.testing.assert_allclose(levels, [0] * 2 + [120] * 6, atol=4)


def test_a_playlist_is_not_followed_to_other_files(tmp_path):
    write_clip(tmp_path / "other.avi", brightening(3))
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile other.avi\n")
    with pytest.raises(InputError, match=r"list\.mp4: is not a photo or clip"):
        list(read_frames(tmp_path / "list.mp4"))


def test_the_real_clips(real_data):
    clips = sorted((real_data / "msvd/clips").iterdir())
    assert [len(list(read_frames(clip))) for clip in clips] == [FRAMES] * 5
