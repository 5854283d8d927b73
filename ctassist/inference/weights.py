"""Weights files: safetensors whose header holds the format version, the job and the settings."""

import base64
import hashlib
import json
import zlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ctassist.errors import InputError
from ctassist.errors.networks import REASONS
from ctassist.files import modified, replacing

FORMAT_VERSION = 1
SHIPPED = Path(__file__).parent.parent / "weights"
CACHED_MODELS = 8

Model = TypeVar("Model")


@dataclass(frozen=True)
class Weights:
    tensors: dict[str, np.ndarray]
    settings: dict[str, Any]
    """`settings["network"]` is the network's configuration."""
    name: str
    """File name and the start of its SHA-256, as results record it."""
    path: Path
    job: str
    graphs: dict[str, bytes] = field(default_factory=dict)
    """By name. A file holds its own graphs if its network has a configuration for which none is shipped."""


def unusable(path: Path, reason: str, **values: object) -> InputError:
    """Makes the refusal of a weights file. `reason` is a key of `REASONS`."""
    return InputError("bad_weights", path=str(path), reason=REASONS[reason], **values)


def save_weights(
    path: Path,
    job: str,
    tensors: Mapping[str, ArrayLike],
    settings: dict[str, Any],
    graphs: Mapping[str, bytes] | None = None,
) -> None:
    """Writes arrays, or tensors that are on the CPU."""
    import safetensors.numpy

    arrays = {key: np.asarray(value, order="C") for key, value in tensors.items()}
    header = {"format_version": FORMAT_VERSION, "job": job, "settings": settings, "checksum": _checksum(arrays)}
    if graphs:
        header["graphs"] = {name: base64.b64encode(zlib.compress(graph)).decode() for name, graph in graphs.items()}
    with replacing(path) as partial:
        partial.write_bytes(safetensors.numpy.save(arrays, {"ctassist": json.dumps(header)}))


def load_weights(path: Path, *jobs: str) -> Weights:
    """Reads a file that is whole and is for one of `jobs`, and refuses any other."""
    # Slicer lacks safetensors until it is set up.
    import safetensors.numpy

    if path.is_dir():
        raise unusable(path, "folder")
    if not path.is_file():
        raise InputError("not_found", path=str(path))
    # Not mapped into memory: Windows could then not replace the file.
    content = path.read_bytes()
    try:
        tensors = safetensors.numpy.load(content)
        header_end = 8 + int.from_bytes(content[:8], "little")
        header = json.loads(json.loads(content[8:header_end])["__metadata__"]["ctassist"])
        is_newer, job, settings = header["format_version"] > FORMAT_VERSION, header["job"], header["settings"]
        graphs = {name: zlib.decompress(base64.b64decode(text)) for name, text in header.get("graphs", {}).items()}
    except (safetensors.SafetensorError, zlib.error, KeyError, TypeError, ValueError) as error:
        raise unusable(path, "damaged") from error
    if is_newer:
        raise unusable(path, "newer")
    if job not in jobs:
        raise unusable(path, "for_other_job", found=job, wanted=" or ".join(jobs))
    is_finite = all(np.isfinite(tensor).all() for tensor in tensors.values())
    if not is_finite or header.get("checksum") not in (None, _checksum(tensors)):
        raise unusable(path, "damaged")
    return Weights(tensors, settings, f"{path.name} {hashlib.sha256(content).hexdigest()[:12]}", path, job, graphs)


def _checksum(tensors: dict[str, np.ndarray]) -> str:
    """Hashes the numbers, since safetensors itself does not notice a changed one."""
    return hashlib.sha256(b"".join(tensors[key].tobytes() for key in sorted(tensors))).hexdigest()


def with_input_channels(kernel: np.ndarray, count: int) -> np.ndarray:
    """Pads a convolution's kernel to `count` input channels. The added ones have no effect."""
    padding = [(0, 0)] * kernel.ndim
    padding[1] = (0, count - kernel.shape[1])
    return np.pad(kernel, padding)


def cached_model(make: Callable[..., Model], *arguments: Hashable, files: Sequence[Path]) -> Model:
    """Returns `make(*arguments)`, which is called again only once one of `files` has changed."""
    return _cached(make, arguments, tuple(modified(file) for file in files))


@lru_cache(maxsize=CACHED_MODELS)
def _cached(make: Callable[..., Any], arguments: tuple[Hashable, ...], _modified: object) -> Any:
    return make(*arguments)
