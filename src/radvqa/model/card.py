"""The facts of a training run, and the model card written from them."""

from dataclasses import dataclass
from typing import Any

NOTICE = "For research and teaching. Not a medical device, and not for diagnosis."
_CREDITS = {
    "all_qa_pairs": "VQA-Med 2019: Ben Abacha et al. 2019, CC BY 4.0, zenodo.org/records/10499039",
    "vqanswering_2020": "VQA-Med 2020: Ben Abacha et al. 2020",
    "vqa-med-2021": "VQA-Med 2021: Ben Abacha et al. 2021",
    "vqa_rad": "VQA-RAD: Lau et al. 2018, CC0",
    "xmlab": "SLAKE: Liu et al. 2021, CC BY 4.0",
}


@dataclass(frozen=True)
class Family:
    name: str
    rows: int
    accuracy: float | None  # held out
    example: str  # its commonest question; empty in a shareable model


@dataclass(frozen=True)
class Summary:
    radvqa_version: str
    method: str
    settings: dict[str, Any]
    encoders: list[str]
    seed: int
    data: list[str]
    splits: list[str]
    rows: int
    images: int
    answers: int
    accuracy: float | None  # held out
    question_only: float | None
    target_accuracy: float
    shareable: bool


def credit(name: str, clues: set[str]) -> str:
    """A public data set's credit line, told from its files' names, or else the plain name."""
    return (
        "; ".join(line for start, line in _CREDITS.items() if any(c.lower().startswith(start) for c in clues)) or name
    )


def percent(share: float | None) -> str:
    return "not measured" if share is None else f"{share:.1%}"


def write_card(summary: Summary, families: list[Family], *, calibrated: bool) -> str:
    abstention = (
        f"It abstains so that, within each question family, {summary.target_accuracy:.0%} of the answers given were "
        "right on held-out training images. It also abstains on unfamiliar images and questions."
        if calibrated
        else 'It had too little data to calibrate, so it gives no confidence and says "not sure" with every guess.'
    )
    kept = (
        "Learned weights, the answer list, question vectors with answer frequencies, and one-way hashes of the "
        "training images. No image's own features, and no question's text."
        if summary.shareable
        else "The text of the questions and answers and which go with which image, a feature vector and one-way hashes "
        "of each image, and the learned weights. Treat the folder as you treat the training table."
    )
    settings = ", ".join(f"{key} = {value}" for key, value in summary.settings.items())
    lines = [
        f"# A radvqa {summary.method} model",
        "",
        NOTICE,
        "",
        "## Training",
        "",
        *(f"- Data: {name}" for name in summary.data),
        f"- Splits: {', '.join(summary.splits)}",
        f"- {summary.rows:,} questions about {summary.images:,} images, with {summary.answers:,} distinct answers",
        f"- Encoders: {', '.join(summary.encoders)}",
        f"- Settings: {settings}; seed {summary.seed}; radvqa {summary.radvqa_version}",
        "",
        "## Results on held-out training images",
        "",
        f"Accuracy {percent(summary.accuracy)}; from the question alone {percent(summary.question_only)}. "
        "Settings were chosen on the same rows, so use `radvqa evaluate` on other data for a figure to publish.",
        "",
        "| Question family, by commonest answers | Rows | Accuracy |",
        "|---|---|---|",
        *(f"| {_as_text(family.name)} | {family.rows:,} | {percent(family.accuracy)} |" for family in families),
        "",
        "## Limits",
        "",
        f"{abstention} On images from other scanners, hospitals or populations, its confidence may be too high.",
        "",
        "## What it keeps of the training data",
        "",
        f"{kept} No pixels, image file names, paths or DICOM fields.",
    ]
    return "\n".join(lines) + "\n"


def _as_text(text: str) -> str:
    return "".join(f"\\{mark}" if mark in "\\|<>[]*_`&" else mark for mark in text)
