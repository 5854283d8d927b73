"""Weights files: safetensors whose header holds the format version, the job and the settings."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from ctassist.errors import InputError
from ctassist.files import replacing

FORMAT_VERSION = 1
SHIPPED = Path(__file__).parent.parent / "weights"


@dataclass(frozen=True)
class Weights:
    tensors: dict[str, Tensor]
    settings: dict[str, Any]
    name: str
    """File name and the start of its SHA-256, as results record it."""


def save_weights(path: Path, job: str, tensors: dict[str, Tensor], settings: dict[str, Any]) -> None:
    header = json.dumps({"format_version": FORMAT_VERSION, "job": job, "settings": settings})
    with replacing(path) as partial:
        partial.write_bytes(save({k: v.cpu().contiguous() for k, v in tensors.items()}, {"ctassist": header}))


def modified(path: Path) -> int:
    """For a cache key, so that a changed file is read again."""
    return path.stat().st_mtime_ns if path.exists() else 0


def load_weights(path: Path, job: str) -> Weights:
    if not path.is_file():
        raise InputError("not_found", path=str(path))
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["ctassist"])
            tensors = {key: file.get_tensor(key).clone() for key in file.keys()}  # noqa: SIM118
    except (SafetensorError, KeyError, ValueError) as error:
        raise InputError("bad_weights", path=str(path), reason="it is damaged or not CTAssist's") from error
    if header["format_version"] > FORMAT_VERSION:
        raise InputError("bad_weights", path=str(path), reason="it needs a newer CTAssist")
    if header["job"] != job:
        raise InputError("bad_weights", path=str(path), reason=f"it is for '{header['job']}', not '{job}'")
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    return Weights(tensors, header["settings"], f"{path.name} {digest[:12]}")
