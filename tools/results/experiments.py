"""The rows of the results tables: ours, and the published ones beside them."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
RESULTS = ROOT / "experiments" / "results"
CLIPS, GATE = RESULTS / "clips", RESULTS / "gate"
STYLES = ("factual", "romantic", "humorous", "positive", "negative")


class Experiment(NamedTuple):
    """One folder of `RESULTS`. `starts_from` and `compared_with` name earlier ones."""

    label: str
    flagfile: str
    kept_as: str = ""
    starts_from: str = ""
    compared_with: str = ""
    is_ablation: bool = False
    has_siglip: bool = False


def _ablation(label: str, flagfile: str, start: str = "mscap_resnet_pretrained") -> Experiment:
    return Experiment(label, flagfile, starts_from=start, is_ablation=True)


_siglip = partial(Experiment, has_siglip=True)


EXPERIMENTS = {
    "mscap_pretrained": _siglip("MSCap, pretraining only", "mscap", kept_as="pretrained"),
    "mscap_three_losses": _siglip(
        "MSCap, three losses alone", "mscap_three_losses", starts_from="mscap_pretrained"
    ),
    "mscap": _siglip("MSCap", "mscap", compared_with="mscap_pretrained"),
    "mscap_resnet_pretrained": Experiment(
        "MSCap on ResNet, pretraining only", "mscap_resnet", kept_as="pretrained"
    ),
    "mscap_resnet": Experiment(
        "MSCap on ResNet", "mscap_resnet", compared_with="mscap_resnet_pretrained"
    ),
    "stylenet": Experiment("StyleNet", "stylenet"),
    "stylenet_s_alone": Experiment("StyleNet, S alone", "stylenet_s_alone"),
    "stylenet_literal": Experiment("StyleNet, the paper's updates", "stylenet_literal"),
    "stylenet_published": Experiment("StyleNet, the paper's settings", "stylenet_published"),
    "nic": Experiment("NIC", "nic"),
    "nic_ft": Experiment("NIC-FT (paired)", "nic_ft", starts_from="nic"),
    "finetuned": Experiment("Fine-tuned", "finetuned", starts_from="nic"),
    "multitask": Experiment("Multi-task", "multitask", starts_from="nic"),
    "mscap_paper_objective": _ablation("the paper's losses and rates", "mscap_paper_objective"),
    "mscap_short": _ablation("all losses", "mscap_short"),
    "mscap_paper_losses": _ablation("the paper's losses alone", "mscap_paper_losses"),
    "mscap_no_adversarial": _ablation("without adversarial", "mscap_no_adversarial"),
    "mscap_no_classification": _ablation("without classification", "mscap_no_classification"),
    "mscap_no_translation": _ablation("without back-translation", "mscap_no_translation"),
    "mscap_no_unpaired": _ablation("without unpaired pretraining", "mscap_no_unpaired", ""),
}

PUBLISHED_COLUMNS = ("bleu1", "bleu3", "meteor", "cider", "ppl", "cls5")
PUBLISHED = {  # MSCap's Table 2
    "romantic": {
        "NIC": (25.1, 7.0, 10.6, 33.0, 61.6, 24.3),
        "NIC-FT (paired)": (26.9, 7.5, 11.0, 35.4, 27.7, 82.6),
        "SF-LSTM (paired)": (27.8, 8.2, 11.2, 37.5, None, None),
        "StyleNet": (13.3, 1.5, 4.5, 7.2, 52.9, 37.8),
        "MSCap": (17.0, 2.0, 5.4, 10.1, 20.4, 88.7),
    },
    "humorous": {
        "NIC": (25.5, 7.2, 9.7, 33.5, 57.1, 25.5),
        "NIC-FT (paired)": (26.3, 7.4, 10.2, 35.1, 31.8, 80.1),
        "SF-LSTM (paired)": (27.4, 8.5, 11.0, 39.5, None, None),
        "StyleNet": (13.4, 0.9, 4.3, 11.3, 48.1, 41.9),
        "MSCap": (16.3, 1.9, 5.3, 15.2, 22.7, 91.3),
    },
}
PUBLISHED_BY_STYLENET = {  # Its Table 1, which has the first four columns
    "romantic": {
        "CaptionBot": (40.4, 12.7, 13.3, 26),
        "NIC": (42.0, 12.5, 13.4, 28),
        "Fine-tuned": (43.2, 12.7, 13.9, 24),
        "Multi-task": (44.1, 14.3, 14.5, 29),
        "StyleNet": (46.1, 15.2, 15.4, 31),
    },
    "humorous": {
        "CaptionBot": (43.4, 12.2, 13.4, 21),
        "NIC": (43.1, 13.2, 13.6, 23),
        "Fine-tuned": (43.0, 12.9, 12.8, 19),
        "Multi-task": (47.1, 13.9, 14.8, 25),
        "StyleNet": (48.7, 14.6, 15.2, 27),
    },
}
PUBLISHED_ABLATION_COLUMNS = ("cider", "ppl", "cls5")
PUBLISHED_ABLATIONS = {  # MSCap's Table 3
    "all losses": (33.1, 20.5, 91.5),
    "without adversarial": (14.6, 57.1, 66.7),
    "without classification": (20.5, 49.6, 30.0),
    "without back-translation": (7.72, 13.6, 96.0),
    "without unpaired pretraining": (30.3, 22.2, 88.7),
}
