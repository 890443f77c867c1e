"""The demo's Gradio page."""

import contextlib
import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mscap_tf.errors import InputError
from mscap_tf.media.frames import encode_media
from mscap_tf.media.photos import MAX_PHOTO_BYTES
from mscap_tf.media.thumbnails import thumbnail_address
from mscap_tf.model import MAX_STRENGTH, Controls, Encoding, GatedModel, Model
from mscap_tf.pages import render

os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"  # It is read as Gradio is imported.
import gradio as gr

_MOST_SUGGESTIONS = 5
_UPLOADS_KEPT_SECONDS = 3600


@contextlib.contextmanager
def serve(model: Model, host: str, port: int | None) -> Iterator[str]:
    """Yields the page's address."""
    page = _layout(_Answers(model))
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
        )
    except OSError as error:
        raise InputError(f"{host}:{port}: cannot be served: try another port") from error
    try:
        yield address
    finally:
        page.close(verbose=False)


def _layout(answers: "_Answers") -> Any:
    cleaning = (_UPLOADS_KEPT_SECONDS, _UPLOADS_KEPT_SECONDS)
    with gr.Blocks(title="mscap-tf", analytics_enabled=False, delete_cache=cleaning) as page:
        gr.Markdown("# Captions in any voice")
        with gr.Row():
            with gr.Column(scale=2):
                upload = gr.File(label="A photo or clip", height=150)
                strength = gr.Slider(0, MAX_STRENGTH, 1, step=0.1, label="Style strength")
                count = gr.Slider(1, _MOST_SUGGESTIONS, 1, step=1, label="Suggestions")
                blocked = gr.Textbox(
                    label="Words to avoid", placeholder="love, lonely", max_lines=1
                )
            with gr.Column(scale=3):
                result = gr.HTML()
        gr.on(
            [upload.change, strength.change, count.change, blocked.submit, blocked.blur],
            answers.html,
            [upload, strength, count, blocked],
            result,
            trigger_mode="always_last",
            show_progress="minimal",
        )
    return page


class _Answers:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._see = functools.lru_cache(16)(self._encode)  # A slider then costs only the decoding.

    def html(self, upload: str | None, strength: float, count: int, blocked: str) -> str:
        if not upload:
            return ""
        try:
            controls = Controls((), strength or 0, int(count or 1), (blocked or "",))
            encoding, image = self._see(upload)
        except InputError as error:
            problem = str(error).replace(upload, Path(upload).name)
            return "".join(render("demo.html", problem=problem))
        model, gates = self._model, None
        styles: dict[str, list[Any]] = {style: [] for style in model.styles}
        for caption in model.generate([encoding], controls)[0]:
            gates = model.word_gates(encoding, caption) if isinstance(model, GatedModel) else None
            styles[caption.style].append(gates or [(caption.text, None)])
        return "".join(
            render("demo.html", problem="", image=image, styles=styles, has_gates=bool(gates))
        )

    def _encode(self, upload: str) -> tuple[Encoding, str]:
        [encoding] = encode_media(self._model, [upload])
        if isinstance(encoding, InputError):
            raise encoding
        return encoding, thumbnail_address(Path(upload))
