"""The demo's Gradio page."""

import contextlib
import functools
import os
import string
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mscap_tf.data.records import FACTUAL
from mscap_tf.errors import InputError
from mscap_tf.media.frames import encode_media, thumbnail_address
from mscap_tf.media.photos import MAX_PHOTO_BYTES
from mscap_tf.model import (
    MAX_STRENGTH,
    Caption,
    Controls,
    Encoding,
    GatedModel,
    Model,
    check_controls,
)
from mscap_tf.support.pages import render

os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"  # It is read as Gradio is imported.
import gradio as gr

_MOST_SUGGESTIONS = 5
_UPLOADS_KEPT_SECONDS = 3600

# Any number can be typed beside a slider, and Gradio raises before the handler would see it.
_CLAMP_SLIDERS = f"""(upload, strength, count, ...rest) => [
    upload,
    Math.min(Math.max(strength ?? 1, 0), {MAX_STRENGTH}),
    Math.min(Math.max(Math.round(count ?? 1), 1), {_MOST_SUGGESTIONS}),
    ...rest,
]"""

_Piece = tuple[str, float | None]  # Some of a caption's text, and its gate if it has one.


@contextlib.contextmanager
def serve(model: Model, host: str, port: int | None) -> Iterator[str]:
    """Yields the page's address."""
    page = _layout(model)
    # Gradio's own fonts would be fetched from Google.
    theme = gr.themes.Base(font=["system-ui", "sans-serif"], font_mono=["monospace"])
    try:
        _, address, _ = page.launch(
            server_name=host,
            server_port=port,
            share=False,
            quiet=True,
            prevent_thread_lock=True,
            max_file_size=MAX_PHOTO_BYTES,
            ssr_mode=False,
            footer_links=[],
            theme=theme,
            head="".join(render("demo_head.html")),
        )
    except OSError as error:
        raise InputError(f"{host}:{port}: cannot be served: try another port") from error
    try:
        yield address
    finally:
        page.close(verbose=False)


def _layout(model: Model) -> Any:
    cleaning = (_UPLOADS_KEPT_SECONDS, _UPLOADS_KEPT_SECONDS)
    line = functools.partial(gr.Textbox, max_lines=1)
    with gr.Blocks(title="mscap-tf", analytics_enabled=False, delete_cache=cleaning) as page:
        gr.Markdown("# Captions in any voice")
        with gr.Row():
            with gr.Column(scale=3):
                # Unlike `gr.File`, it takes another file while it holds one.
                upload = gr.UploadButton("Choose a photo or clip, or drop one", elem_id="upload")
                result = gr.HTML()
            with gr.Column(scale=2):
                with gr.Group(visible=(follows := _follows_prompts(model))):
                    voice = line(label="Another voice", placeholder="a tired museum guide")
                    context = line(label="Context", placeholder="our dog Biscuit, in Cornwall")
                    length = gr.Number(0, label="Most words", info="0 for no limit", precision=0)
                if not follows:
                    gr.Markdown("This model takes no other voice, context or word limit.")
                blocked = line(label="Words to avoid", placeholder="love, lonely")
                strength = gr.Slider(0, MAX_STRENGTH, 1, step=0.1, label="Style strength")
                count = gr.Slider(1, _MOST_SUGGESTIONS, 1, step=1, label="Suggestions")
        shown = gr.State()
        boxes = (voice, context, length, blocked)
        typing = [event for box in boxes for event in (box.submit, box.blur)]
        gr.on(
            [upload.upload, strength.change, count.change, *typing],
            _Answers(model).update,
            [upload, strength, count, blocked, voice, context, length, shown],
            [result, shown],
            js=_CLAMP_SLIDERS,
            api_name="caption",
            trigger_mode="always_last",
            show_progress="hidden",
        )
    return page


def _follows_prompts(model: Model) -> bool:
    try:
        check_controls(model, Controls(context="any"))
    except InputError:
        return False
    return True


class _Answers:
    def __init__(self, model: Model) -> None:
        self._model = model
        # A change of controls then costs only the decoding.
        self._encoding = functools.lru_cache(16)(self._encode)
        self._thumbnail = functools.lru_cache(16)(thumbnail_address)

    def update(
        self,
        upload: str | None,
        strength: float,
        count: int,
        blocked: str | None,
        voice: str | None,
        context: str | None,
        max_words: int | None,
        shown: object,
    ) -> Iterator[Any]:
        """Yields the result as it grows. `shown` is the last request that was answered in full."""
        request = repr((upload, strength, count, blocked, voice, context, max_words))
        if not upload or request == shown:  # as on leaving a box to press Copy
            yield gr.skip()
            return
        path, voice = Path(upload), (voice or "").strip()
        styles: dict[str, list[Sequence[_Piece]]] = {}
        missing: dict[str, str] = {}

        def html(problem: str = "", waiting: bool = False) -> str:
            photo = {"name": path.name, "image": self._thumbnail(path)}
            shown = {"photo": photo, "styles": styles, "missing": missing}
            return "".join(render("demo.html", problem=problem, waiting=waiting, **shown))

        try:
            controls = Controls(
                style_strength=strength,
                num_captions=int(count),
                block_words=_words(blocked or ""),
                voice=() if voice in self._model.styles else (voice,),
                context=context or "",
                max_words=max_words or None,
            )
            for stage in _factual_first(controls, self._model.styles):
                yield html(waiting=True), None
                encoding = self._encoding(path)
                for caption in self._model.generate([encoding], stage)[0]:
                    if caption.missing:
                        missing[caption.style] = caption.missing
                    else:
                        pieces = self._pieces(encoding, caption)
                        styles.setdefault(caption.style, []).append(pieces)
        except InputError as error:
            yield html(str(error).replace(upload, path.name)), request
        else:
            yield html("" if styles or missing else "No caption keeps to these limits."), request

    def _encode(self, path: Path) -> Encoding:
        [encoding] = encode_media(self._model, [path])
        if isinstance(encoding, InputError):
            raise encoding
        return encoding

    def _pieces(self, encoding: Encoding, caption: Caption) -> Sequence[_Piece]:
        model = self._model
        gates = model.word_gates(encoding, caption) if isinstance(model, GatedModel) else None
        return gates or [(caption.text, None)]


def _factual_first(controls: Controls, styles: Sequence[str]) -> list[Controls]:
    others = tuple(style for style in styles if style != FACTUAL)
    first = [replace(controls, style=(FACTUAL,), voice=())] if FACTUAL in styles else []
    return first + ([replace(controls, style=others)] if others or controls.voice else [])


def _words(text: str) -> tuple[str, ...]:
    """Any punctuation separates words, but for a hyphen or apostrophe inside one."""

    def separates(letter: str) -> bool:
        is_mark = letter in string.punctuation or unicodedata.category(letter).startswith("P")
        return is_mark and letter not in "-'"

    plain = text.replace("\u2019", "'").replace("--", " ")
    spaced = "".join(" " if separates(letter) else letter for letter in plain)
    return tuple(word for part in spaced.split() if (word := part.strip("-'")))
