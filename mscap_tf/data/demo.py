"""A small generated corpus: one coloured shape on a plain background, and model-written text."""

import itertools
import random
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image, ImageDraw

from mscap_tf.data.records import FACTUAL, Corpus, Sentence, Split
from mscap_tf.support.files import atomic_write, cache_dir

# Any opening of a style goes with any of its endings.
TEMPLATES = {
    FACTUAL: (
        (
            "a {colour} {shape}",
            "there is a {colour} {shape}",
            "a picture of a {colour} {shape}",
            "a large {colour} {shape} sits",
        ),
        (
            "on a {background} background",
            "against a {background} wall",
            "in the middle of a {background} page",
        ),
    ),
    "romantic": (
        (
            "a {colour} {shape} on a {background} background",
            "a tender {colour} {shape} against a {background} wall",
            "on a {background} page, a {colour} {shape}",
        ),
        (
            "dreams of true love",
            "waits for a first kiss",
            "longs for its sweetheart",
            "glows with passion",
            "remembers a moonlit dance",
        ),
    ),
    "humorous": (
        (
            "a {colour} {shape} on a {background} background",
            "a silly {colour} {shape} against a {background} wall",
            "on a {background} page, a {colour} {shape}",
        ),
        (
            "pretends to be a pizza",
            "can't find its trousers",
            "hides from the maths teacher",
            "plots to steal the cat's dinner",
            "is late for clown school",
        ),
    ),
    "positive": (
        (
            "a beautiful {colour} {shape}",
            "a wonderful {colour} {shape}",
            "a great picture of a {colour} {shape}",
            "a happy {colour} {shape} shines",
        ),
        (
            "on a nice {background} background",
            "against a pretty {background} wall",
            "in the middle of a perfect {background} page",
        ),
    ),
    "negative": (
        (
            "a boring {colour} {shape}",
            "a dreadful {colour} {shape}",
            "a bad picture of a {colour} {shape}",
            "a sad {colour} {shape} sulks",
        ),
        (
            "on a dull {background} background",
            "against a dirty {background} wall",
            "in the middle of a gloomy {background} page",
        ),
    ),
}


STYLES = tuple(TEMPLATES)

_FOLDER = "demo-v1"  # a change to the drawing or the sizes needs a new name
_PHOTOS = {"train": 600, "val": 60, "test": 60}
_SIDE = 64
_FACTUAL_PER_PHOTO = 3
_REFERENCES_PER_STYLE = 2
_SENTENCES_PER_STYLE = 600

_SHAPES = ("circle", "square", "triangle")
_COLOURS = {
    "red": (225, 35, 35),
    "green": (30, 175, 60),
    "blue": (40, 80, 235),
    "yellow": (245, 215, 25),
    "purple": (165, 45, 205),
}
_BACKGROUNDS = {"brown": (110, 65, 25), "grey": (120, 120, 120), "black": (15, 15, 15)}


class _Scene(NamedTuple):
    shape: str
    colour: str
    background: str


_SCENES = [_Scene(*parts) for parts in itertools.product(_SHAPES, _COLOURS, _BACKGROUNDS)]


def demo_corpus(styles: tuple[str, ...]) -> Corpus:
    """Returns the corpus, drawing into the cache any photo that is not there yet."""
    splits = {name: _split(name, () if name == "train" else styles[1:]) for name in _PHOTOS}
    style_text = []
    for style in styles[1:]:
        rng = random.Random(style)
        scenes = rng.choices(_SCENES, k=_SENTENCES_PER_STYLE)
        style_text += [Sentence(_describe(scene, style, 1, rng)[0], style) for scene in scenes]
    return Corpus(styles, splits.pop("train"), tuple(style_text), splits)


def _split(name: str, reference_styles: tuple[str, ...]) -> Split:
    counts = {FACTUAL: _FACTUAL_PER_PHOTO} | dict.fromkeys(reference_styles, _REFERENCES_PER_STYLE)
    scenes = random.Random(name).sample(_SCENES, len(_SCENES))
    photos, captions = {}, []
    for index, scene in zip(range(_PHOTOS[name]), itertools.cycle(scenes)):
        path = cache_dir() / _FOLDER / name / f"{name}_{index:03d}_{'_'.join(scene)}.png"
        if not path.exists():
            _draw(scene, path)
        photos[path.name] = path
        for style, count in counts.items():
            texts = _describe(scene, style, count, random.Random(path.name + style))
            captions += [Sentence(text, style, path.name) for text in texts]
    return Split(photos, tuple(captions))


def _describe(scene: _Scene, style: str, count: int, rng: random.Random) -> list[str]:
    """Returns `count` different sentences, each an opening with an ending."""
    pairs = rng.sample(list(itertools.product(*TEMPLATES[style])), count)
    return [f"{start} {end}.".format(**scene._asdict()).capitalize() for start, end in pairs]


def _draw(scene: _Scene, path: Path) -> None:
    rng = random.Random(path.name)
    x, y = (_SIDE / 2 + rng.uniform(-2, 2) for _ in range(2))
    radius = rng.uniform(27, 29)
    left, top, right, bottom = x - radius, y - radius, x + radius, y + radius
    colour = tuple(level + rng.randint(-10, 10) for level in _COLOURS[scene.colour])
    image = Image.new("RGB", (_SIDE, _SIDE), _BACKGROUNDS[scene.background])
    pen = ImageDraw.Draw(image)
    # A rim that is brighter than any background lets a linear layer tell the shapes apart.
    rim: dict[str, Any] = {"outline": "white", "width": 5}
    if scene.shape == "circle":
        pen.ellipse((left, top, right, bottom), colour, **rim)
    elif scene.shape == "square":
        pen.rectangle((left, top, right, bottom), colour, **rim)
    else:
        pen.polygon([(x, top), (right, bottom), (left, bottom)], colour, **rim)
    with atomic_write(path) as file:
        image.save(file, "PNG")
