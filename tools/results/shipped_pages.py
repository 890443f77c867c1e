"""The table of docs/grounded.md, and the tables and plot of experiments/results/grounded.md."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from results.experiments import ADDED, RESULTS, ROOT, SHIPPED, STYLES
from results.markdown import CONTENT, VARIETY, caption_texts, fill, sample_table, score_table


def write_all() -> None:
    test, other = _read(SHIPPED), _read(SHIPPED / "other_scenes")
    beside = [
        (f"{label} {style}", test[group][style])
        for label, group in (("*human*", "human"), ("*the factual caption*, as", "factual_as"))
        for style in STYLES[:3]
        if style in test[group]
    ]
    columns = ("cider", *CONTENT, "ppl", "cls2", "cls5", *VARIETY)
    blocks = {
        "test": score_table([*test["styles"].items(), *beside], columns),
        "other": score_table(other["styles"].items(), (*CONTENT, "cls2", *VARIETY)),
        "samples": sample_table(caption_texts(SHIPPED), 20, STYLES),
    }
    fill(RESULTS / "grounded.md", blocks)
    summary = [(style, row | {"style": row["cls2"]}) for style, row in test["styles"].items()]
    headline = score_table(summary, ("content", "style", "unique"))
    fill(ROOT / "docs" / "grounded.md", {"headline": headline})
    _plot(json.loads((SHIPPED / "strengths.json").read_text()))

    added = {name: _read(ADDED / name) for name in ("humorous", "noir")}
    rows = [
        (
            name,
            own["styles"][name]
            | {"seconds": own["seconds"], "factual content": own["styles"]["factual"]["content"]},
        )
        for name, own in added.items()
    ]
    blocks = {
        "added": score_table(rows, ("seconds", "factual content", *CONTENT, "cls2", *VARIETY)),
        "noir": sample_table(caption_texts(ADDED / "noir"), 8, ("factual", "noir")),
    }
    fill(RESULTS / "grounded.md", blocks)


def _read(folder: Path) -> dict[str, Any]:
    return json.loads((folder / "metrics.json").read_text())


def _plot(curve: Mapping[str, Any]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 3.4), layout="constrained")
    panels = figure.subplots(1, len(STYLES) - 1, sharex=True, sharey=True)
    for axes, style in zip(panels, STYLES[1:], strict=True):
        points = [
            (min(rows[style]["cls2"].values()), rows[style]["content"]) for rows in curve.values()
        ]
        axes.plot(*zip(*points, strict=True), marker="o")
        for strength, point in zip(curve, points, strict=True):
            axes.annotate(strength, point, xytext=(6, 2), textcoords="offset points")
        axes.set(
            title=style, xlabel="cls2, the stricter judge", xlim=(-4, 116), xticks=range(0, 101, 25)
        )
        axes.grid(alpha=0.3)
    panels[0].set(ylabel="content", ylim=(0, 100))
    figure.savefig(RESULTS / "style_strength.png", dpi=110, metadata={"Software": None})
