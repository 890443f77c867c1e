"""The `demo` command's job: a Gradio page over one model."""

import contextlib
import functools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from mscap_tf.data.detokenizer import pieces
from mscap_tf.inference.controls import MAX_STRENGTH, Controls
from mscap_tf.inference.writer import Writer
from mscap_tf.storage.manifest import find_model
from mscap_tf.storage.model_folder import load_model
from mscap_tf.support.errors import InputError
from mscap_tf.support.pages import render
from mscap_tf.vision.encoders import load_encoder
from mscap_tf.vision.extraction import encode_media
from mscap_tf.vision.photos import MAX_PHOTO_BYTES
from mscap_tf.vision.thumbnails import thumbnail_address
from mscap_tf.workflows.config import DemoConfig

os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"  # It is read as Gradio is imported.
import gradio as gr

_MOST_SUGGESTIONS = 5
_UPLOADS_KEPT_SECONDS = 3600


@contextlib.contextmanager
def serve(config: DemoConfig) -> Iterator[str]:
    """Yields the page's address."""
    page = _layout(_Answers(find_model(config.model_dir)))
    # Gradio's own fonts would be fetched from Google.
    theme = gr.themes.Base(font=["system-ui", "sans-serif"], font_mono=["monospace"])
    try:
        _, address, _ = page.launch(
            server_name=config.host,
            server_port=config.port,
            share=False,
            quiet=True,
            prevent_thread_lock=True,
            max_file_size=MAX_PHOTO_BYTES,
            ssr_mode=False,
            footer_links=[],
            theme=theme,
        )
    except OSError as error:
        raise InputError(
            f"{config.host}:{config.port}: cannot be served: try another port"
        ) from error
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
    def __init__(self, model_dir: Path) -> None:
        self._writer = Writer(*load_model(model_dir))
        self._encoder = load_encoder(self._writer.manifest.encoder)
        self._see = functools.lru_cache(16)(self._encode)  # A slider then costs only the decoding.

    def html(self, upload: str | None, strength: float, count: int, blocked: str) -> str:
        if not upload:
            return ""
        try:
            controls = Controls((), strength or 0, int(count or 1), (blocked or "",))
            features, image = self._see(upload)
        except InputError as error:
            problem = str(error).replace(upload, Path(upload).name)
            return "".join(render("demo.html", problem=problem))
        [words] = self._writer.write(features, controls)
        styles = {
            style: self._captions(features, number, words[number])
            for number, style in enumerate(self._writer.manifest.styles)
        }
        has_gates = self._writer.has_gates
        return "".join(
            render("demo.html", problem="", image=image, styles=styles, has_gates=has_gates)
        )

    def _encode(self, upload: str) -> tuple[np.ndarray, str | None]:
        [features] = encode_media(self._encoder, [upload])
        if isinstance(features, InputError):
            raise features
        return features[None], thumbnail_address(Path(upload))

    def _captions(
        self, features: np.ndarray, style: int, words: np.ndarray
    ) -> list[list[tuple[str, float | None]]]:
        """Returns each suggestion's pieces of text, with their gate values if the model has any."""
        writer, words = self._writer, words[words.any(axis=1)]
        if not len(words):
            return []
        gates = writer.gates(features.repeat(len(words), 0), np.full(len(words), style), words)
        return [
            [
                (piece, None if gates is None else float(gates[row, place]))
                for place, piece in enumerate(pieces(writer.vocabulary.decode(own)))
            ]
            for row, own in enumerate(words)
        ]
