"""The `html` format of `caption`: one page that can be shared, as it has no full paths."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from mscap_tf.cli.pages import render
from mscap_tf.media.frames import thumbnail_address
from mscap_tf.model import Caption


def gallery(
    results: Iterable[tuple[str, Sequence[Caption]]], names: Mapping[str, str]
) -> Iterator[str]:
    """Streams the page. A photo that is not in `names` goes by its file name."""
    photos = (
        {
            "name": names.get(path, Path(path).name),
            "image": thumbnail_address(Path(path)),
            "captions": captions,
        }
        for path, captions in results
    )
    return render("gallery.html", photos=photos)
