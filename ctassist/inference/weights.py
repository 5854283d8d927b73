"""Weights files: safetensors whose header holds the format version, the job and the settings."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor, nn

from ctassist.errors import InputError
from ctassist.errors.networks import REASONS
from ctassist.files import replacing

FORMAT_VERSION = 1
SHIPPED = Path(__file__).parent.parent / "weights"


Network = TypeVar("Network", bound=nn.Module)


@dataclass(frozen=True)
class Weights:
    tensors: dict[str, Tensor]
    settings: dict[str, Any]
    name: str
    """File name and the start of its SHA-256, as results record it."""
    path: Path
    job: str

    def build(self, make: Callable[[dict[str, Any]], Network]) -> Network:
        """`make` gets the network's configuration."""
        try:
            network = make(self.settings["network"])
            network.load_state_dict(self.tensors)
        except (KeyError, TypeError, ValueError, IndexError, RuntimeError) as error:
            raise InputError("bad_weights", path=str(self.path), reason=REASONS["damaged"]) from error
        return network


def save_weights(path: Path, job: str, tensors: dict[str, Tensor], settings: dict[str, Any]) -> None:
    plain = {key: value.cpu().contiguous() for key, value in tensors.items()}
    header = {"format_version": FORMAT_VERSION, "job": job, "settings": settings, "checksum": _checksum(plain)}
    with replacing(path) as partial:
        partial.write_bytes(save(plain, {"ctassist": json.dumps(header)}))


def load_weights(path: Path, *jobs: str) -> Weights:
    if path.is_dir():
        raise InputError("bad_weights", path=str(path), reason=REASONS["folder"])
    if not path.is_file():
        raise InputError("not_found", path=str(path))
    try:
        # Not mapped into memory: Windows could then not replace the file.
        content = path.read_bytes()
        tensors = load(content)
        header = json.loads(
            json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])["__metadata__"]["ctassist"]
        )
        is_newer, own_job, settings = header["format_version"] > FORMAT_VERSION, header["job"], header["settings"]
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError("bad_weights", path=str(path), reason=REASONS["damaged"]) from error
    if is_newer:
        raise InputError("bad_weights", path=str(path), reason=REASONS["newer"])
    if own_job not in jobs:
        raise InputError(
            "bad_weights", path=str(path), reason=REASONS["other_job"], found=own_job, wanted=" or ".join(jobs)
        )
    if header.get("checksum") not in (None, _checksum(tensors)) or not all(
        t.isfinite().all() for t in tensors.values()
    ):
        raise InputError("bad_weights", path=str(path), reason=REASONS["damaged"])
    return Weights(tensors, settings, f"{path.name} {hashlib.sha256(content).hexdigest()[:12]}", path, own_job)


def _checksum(tensors: dict[str, Tensor]) -> str:
    """safetensors itself does not notice a changed number."""
    return hashlib.sha256(b"".join(tensors[key].numpy().tobytes() for key in sorted(tensors))).hexdigest()
