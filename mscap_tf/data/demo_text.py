"""The demo's model-written wording: any opening of a style goes with any of its endings."""

from mscap_tf.data.records import FACTUAL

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
