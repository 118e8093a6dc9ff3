"""Made-up scans and tiny encoders, so that most tests need no data and no download."""

import csv

import numpy as np
from PIL import Image

PLANES = ("axial", "coronal", "sagittal")
PLANE, MASS, DIAGNOSIS = "What plane is this?", "Is there a mass?", "What is the abnormality?"
DIAGNOSES = ("cyst", "abscess", "acute bleed", "old infarct", "fracture")
WORDS = "what which plane is this there a mass the abnormality axial coronal sagittal or shown how do i bake bread ?"


def phantom(plane, has_mass, random, size=96):
    y, x = np.mgrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j]
    along = {"axial": np.hypot(x, y), "coronal": y, "sagittal": x}[plane]
    tissue = 0.4 + 0.15 * np.sin(along * random.uniform(18, 22) + random.uniform(0, 6))
    radius = np.hypot(x / random.uniform(0.8, 0.9), y / random.uniform(0.8, 0.9))
    values = np.where(radius < 0.94, tissue + random.normal(0, 0.02, x.shape), radius < 1)
    if has_mass:
        left, top = random.uniform(-0.35, 0.35, 2)
        values[np.hypot(x - left, y - top) < 0.3] = 1
    return Image.fromarray((values.clip(0, 1) * 255).astype(np.uint8))


def write_rows(path, rows):
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def write_cases(folder, count, seed=0, size=96):
    """A table whose planes and masses show in the pixels, and whose diagnoses are random."""
    folder.mkdir(parents=True, exist_ok=True)
    random, rows = np.random.default_rng(seed), []
    for number in range(count):
        plane, has_mass, name = PLANES[number % 3], number % 2 == 0, f"scan{number}.png"
        phantom(plane, has_mass, random, size).save(folder / name)
        split = "test" if number >= 0.8 * count else "train"
        for question, answer, category in (
            (PLANE, plane, "plane"),
            (MASS, "yes" if has_mass else "no", "presence"),
            (DIAGNOSIS, random.choice(DIAGNOSES), "abnormality"),
        ):
            rows.append({"image": name, "question": question, "answer": answer, "category": category, "split": split})
    return write_rows(folder / "cases.csv", rows)


def write_encoders(folder):
    """Random networks in the hub's own forms. Returns the options that make training use them."""
    import torch
    import transformers
    from tokenizers import Tokenizer, models, pre_tokenizers

    torch.manual_seed(0)
    small = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
    config = transformers.SiglipVisionConfig(image_size=64, patch_size=8, **small)
    transformers.SiglipVisionModel(config).save_pretrained(folder / "tiny-image")
    vocabulary = {word: number for number, word in enumerate(["[UNK]", *WORDS.split()])}
    text = transformers.BertModel(transformers.BertConfig(vocab_size=len(vocabulary), **small))
    text.embeddings.position_embeddings.weight.data.zero_()
    text.embeddings.token_type_embeddings.weight.data.zero_()
    text.save_pretrained(folder / "tiny-text")
    tokenizer = Tokenizer(models.WordLevel(vocabulary, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tiny-text" / "tokenizer.json"))
    return {"encoders": [f"{folder / 'tiny-image'}@64"], "text_encoder": str(folder / "tiny-text")}


def as_flags(encoders):
    return ["--encoder", encoders["encoders"][0], "--text-encoder", encoders["text_encoder"]]
