"""The table of docs/results.md, and the tables and plot of experiments/results/papers.md."""

import json
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from mscap_tf.data.politeness import is_polite
from mscap_tf.data.tokenizer import tokenize
from mscap_tf.evaluation.report import format_cell, metric_tables
from results.experiments import (
    CLIPS,
    EXPERIMENTS,
    PUBLISHED,
    PUBLISHED_ABLATION_COLUMNS,
    PUBLISHED_ABLATIONS,
    PUBLISHED_BY_STYLENET,
    PUBLISHED_COLUMNS,
    RESULTS,
    ROOT,
    STYLES,
)
from results.markdown import (
    CONTENT,
    VARIETY,
    Texts,
    caption_texts,
    captions_cell,
    fill,
    sample_photos,
    sample_table,
    score_table,
    table,
)

Results = Mapping[str, Mapping[str, Any]]

_MAIN = "mscap"
_SAMPLES = 20


def write_all() -> None:
    files = {name: RESULTS / name / "metrics.json" for name in EXPERIMENTS}
    results = {name: json.loads(path.read_text()) for name, path in files.items() if path.exists()}
    texts = {name: caption_texts(RESULTS / name) for name in results}
    *_, judges, comparison = metric_tables(results[_MAIN])
    blocks = {
        **{style: _style_table(results, style) for style in STYLES},
        "objective": _objective(results, texts),
        "ablations": _ablations(results),
        "judges": table(judges.rows),
        "comparison": table(comparison.rows),
        "samples": sample_table(texts[_MAIN], _SAMPLES, STYLES),
        "methods": _one_photo_by_method(texts),
        "clips": _clips(),
    }
    fill(RESULTS / "papers.md", blocks)
    fill(ROOT / "docs" / "results.md", {"headline": _headline(results)})
    _plot(results)


def _headline(results: Results) -> str:
    """The methods that the papers compare, in the two styles that have human captions."""
    rows = []
    for name in ("mscap", "mscap_resnet", "stylenet", "nic_ft", "nic"):
        label = EXPERIMENTS[name].label
        ours = results[name]["factual_as"] | results[name]["styles"]
        rows.append((f"{label}, ours", ours))
        for paper, figures in (("MSCap", PUBLISHED), ("StyleNet", PUBLISHED_BY_STYLENET)):
            theirs = {
                style: dict(zip(PUBLISHED_COLUMNS, own[label], strict=False))
                for style, own in figures.items()
                if label in own
            }
            if theirs:
                rows.append((f"*{label}, in {paper}'s paper*", theirs))
    columns = {
        f"{style} {heading}": (style, key)
        for style in PUBLISHED
        for heading, key in (("CIDEr", "cider"), ("style", "cls5"))
    }
    cells = [
        (label, {heading: row[style].get(key) for heading, (style, key) in columns.items()})
        for label, row in rows
    ]
    return score_table(cells, list(columns))


def _style_table(results: Results, style: str) -> str:
    rows = [
        (EXPERIMENTS[name].label, metrics["styles"].get(style) or metrics["factual_as"][style])
        for name, metrics in results.items()
        if not EXPERIMENTS[name].is_ablation and (style in metrics["styles"] or name == "nic")
    ]
    for label, name, group in (
        ("MSCap's factual caption", _MAIN, "factual_as"),
        ("StyleNet's factual caption", "stylenet", "factual_as"),
        ("Human", _MAIN, "human"),
    ):
        if name in results and style in results[name][group]:
            rows.append((label, results[name][group][style]))
    rows += _published(PUBLISHED.get(style, {}), PUBLISHED_COLUMNS, "MSCap")
    rows += _published(PUBLISHED_BY_STYLENET.get(style, {}), PUBLISHED_COLUMNS[:4], "StyleNet")
    columns = ("bleu1", "bleu3", "meteor", "cider", *CONTENT, "ppl", "cls2", "cls5", *VARIETY)
    return score_table(rows, [name for name in columns if rows[0][1][name] is not None])


def _published(
    figures: Mapping[str, Sequence[float | None]], columns: Sequence[str], paper: str
) -> list[tuple[str, Any]]:
    return [
        (f"*{label}, in {paper}'s paper*", dict(zip(columns, own, strict=True)))
        for label, own in figures.items()
    ]


def _objective(results: Results, texts: Mapping[str, Texts]) -> str:
    rows = []
    for name in [*(name for name in results if EXPERIMENTS[name].has_siglip), "mscap_resnet"]:
        means = _mean_row(results[name])
        impolite = sum(not is_polite(words) for words in tokenize(list(texts[name].values())))
        rows.append([EXPERIMENTS[name].label, *map(format_cell, means.values()), str(impolite)])
    return table([["", "factual content", "CIDEr", *list(means)[2:], "impolite"], *rows])


def _ablations(results: Results) -> str:
    names = ["mscap_resnet_pretrained", *(n for n in results if EXPERIMENTS[n].is_ablation)]
    rows = [(EXPERIMENTS[name].label, _mean_row(results[name])) for name in names]
    rows += _published(PUBLISHED_ABLATIONS, PUBLISHED_ABLATION_COLUMNS, "MSCap")
    return score_table(rows, list(rows[0][1]))


def _mean_row(metrics: Mapping[str, Any]) -> dict[str, Any]:
    """Means over the styles other than factual."""
    rows = [row for style, row in metrics["styles"].items() if style != STYLES[0]]
    return {
        "factual content": metrics["styles"][STYLES[0]]["content"],
        "cider": fmean(row["cider"] for row in rows if row["cider"] is not None),
        **{name: fmean(row[name] for row in rows) for name in ("content", "ppl")},
        **{
            name: {judge: fmean(row[name][judge] for row in rows) for judge in rows[0][name]}
            for name in ("cls2", "cls5")
        },
        **{name: fmean(row[name] for row in rows) for name in VARIETY},
    }


def _one_photo_by_method(texts: Mapping[str, Texts]) -> str:
    """Each model on the sixth photo of the samples."""
    styles = STYLES[1:3]
    photo = sample_photos(texts[_MAIN], _SAMPLES)[5]
    rows = [
        [EXPERIMENTS[name].label, *(own[photo, style] for style in styles)]
        for name, own in texts.items()
        if (photo, styles[0]) in own
    ]
    return table([[f"`{photo}`", *styles], *rows])


def _clips() -> str:
    if not CLIPS.exists():
        return ""
    texts = caption_texts(CLIPS / "stylenet")
    clips = sorted({clip for clip, _ in texts})
    rows = [[f"`{clip}`", captions_cell(texts, clip, STYLES)] for clip in clips]
    return table([["clip", "StyleNet"], *rows])


def _plot(results: Results) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 4.4), layout="constrained")
    for axes, style in zip(
        figure.subplots(1, 4, sharex=True, sharey=True), STYLES[1:], strict=True
    ):
        for index, (name, metrics) in enumerate(results.items()):
            if row := metrics["styles"].get(style):
                experiment = EXPERIMENTS[name]
                label = "MSCap on ResNet: " * experiment.is_ablation + experiment.label
                marker = "x" if experiment.is_ablation else "*" if experiment.has_siglip else "o"
                look = {"color": f"C{index}", "marker": marker}
                axes.scatter(min(row["cls2"].values()), row["content"], label=label, **look)
        axes.set(title=style, xlabel="cls2, the stricter judge", xlim=(-4, 104))
        axes.grid(alpha=0.3)
    figure.axes[0].set(ylabel="content", ylim=(0, None))
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.savefig(RESULTS / "content_and_style.png", dpi=110, metadata={"Software": None})
