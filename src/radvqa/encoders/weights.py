"""Finding pretrained weights: a local folder, or the Hugging Face hub, asked only for what is not yet cached."""

import hashlib
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from radvqa.cache import Cache
from radvqa.errors import RadvqaError
from radvqa.progress import log

_SETTINGS = ["config.json", "preprocessor_config.json", "open_clip_config.json", "tokenizer.json"]
_WEIGHTS = ["model.safetensors", "open_clip_model.safetensors", "open_clip_pytorch_model.bin", "pytorch_model.bin"]
_SHARD_INDEX = "model.safetensors.index.json"
TORCHVISION_PREFIX = "torchvision/"


@dataclass(frozen=True)
class Weights:
    """What a model folder records of pretrained weights: a hub name, or only the last part of a folder's path."""

    name: str
    fingerprint: str
    revision: str | None = None

    @classmethod
    def named(cls, name: str) -> "Weights":
        """`name` is a local folder or a hub name."""
        if name.startswith(TORCHVISION_PREFIX):
            return cls(name, name)
        if local := next(_local_folders(name), None):
            weights = cls(local.resolve().name, _fingerprint(local))
            Cache("weights").put(weights.fingerprint, os.fsencode(local.resolve()))
            return weights
        folder = _from_hub(name, None)
        return cls(name, _fingerprint(folder), folder.name)

    def folder(self) -> Path:
        """Where these very weights are now. Others of the same name would give wrong answers, and are refused."""
        if self.name.startswith(TORCHVISION_PREFIX):
            return Path(self.name)
        for folder in self._candidates():
            if _weight_file(folder) and _fingerprint(folder) == self.fingerprint:
                return folder
        raise unavailable(self.name, FileNotFoundError("no copy matches the one that this model was trained with"))

    def _candidates(self) -> Iterator[Path]:
        if remembered := Cache("weights").get(self.fingerprint):
            yield Path(os.fsdecode(remembered))
        yield from _local_folders(self.name)
        if self.revision:
            yield _from_hub(self.name, None)
            yield _from_hub(self.name, self.revision)


def _local_folders(name: str) -> Iterator[Path]:
    roots = ["", *filter(None, os.environ.get("RADVQA_ENCODERS", "").split(os.pathsep))]
    return (Path(root, name) for root in roots if _weight_file(Path(root, name)))


def _weight_file(folder: Path) -> Path | None:
    shards = sorted(folder.glob("model-0*.safetensors"))
    return next((path for path in [*(folder / name for name in _WEIGHTS), *shards] if path.is_file()), None)


def _fingerprint(folder: Path) -> str:
    """Samples from all through the file: enough to tell fine-tunings apart, at no cost to start-up."""
    weights = _weight_file(folder) or folder
    length = weights.stat().st_size
    digest = hashlib.sha256(str(length).encode())
    with weights.open("rb") as stream:
        for start in range(0, length, max(4096, length // 512)):
            stream.seek(start)
            digest.update(stream.read(4096))
    return digest.hexdigest()[:16]


@cache
def _from_hub(name: str, revision: str | None) -> Path:
    import huggingface_hub as hub  # its names load on first use, and a cached model needs few

    try:
        cached = (hub.try_to_load_from_cache(name, file, revision=revision) for file in [*_WEIGHTS, _SHARD_INDEX])
        found = next((Path(path).parent for path in cached if isinstance(path, str)), None)
        if found and _has_settings(found):
            return found
        if "/" not in name:
            raise FileNotFoundError("no such folder, and a hub name has the form owner/model")
        log.info(f"Downloading {name}, once.")
        files = hub.list_repo_files(name, revision=revision)
        wanted = [file for file in _WEIGHTS if file in files][:1]
        if _SHARD_INDEX in files:
            hub.snapshot_download(name, revision=revision, allow_patterns="model-0*.safetensors")
            wanted = [_SHARD_INDEX]
        if not wanted:
            raise FileNotFoundError("it holds no weights")
        return Path(hub.snapshot_download(name, revision=revision, allow_patterns=[*_SETTINGS, *wanted]))
    except Exception as error:  # the hub client's errors have no common base
        raise unavailable(name, error) from error


def _has_settings(folder: Path) -> bool:
    """Another program may have cached the weights without the file that says how to prepare their input."""
    config = read_settings(folder / "config.json")
    if "model_type" not in config:
        return bool(config) or (folder / "open_clip_config.json").is_file()
    return (folder / ("tokenizer.json" if "vocab_size" in config else "preprocessor_config.json")).is_file()


def read_settings(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes()) if path.is_file() else {}


def unavailable(name: str, error: Exception) -> RadvqaError:
    cause = " ".join(str(error).split())[:200]
    return RadvqaError(
        f"The weights {name!r} cannot be had ({cause}). Connect to the network (`hf auth login` for a gated model); "
        "or put a copy in a folder of that name under $RADVQA_ENCODERS; or train with other weights or a local folder."
    )
