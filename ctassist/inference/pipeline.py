"""The base of what a job runs: a network with its pre- and post-processing, written once, in PyTorch."""

import pkgutil
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ctassist.inference.device import Device, thread_count
from ctassist.inference.weights import SHIPPED, Weights, load_weights, unusable

Config = dict[str, Any]


class Input(NamedTuple):
    """An example of one of a pipeline's inputs."""

    shape: tuple[int, ...]
    free_axes: tuple[int, ...] = (0,)
    """Those whose length may vary. In the example they must be at least 2 long."""
    dtype: torch.dtype = torch.float32


class Pipeline(nn.Module):
    """A GPU runs it as it is, and the CPU runs the graph that `ctassist.inference.export` makes of it.

    A subclass is built from a weights file's network configuration, and keeps its network, if any, in `network`.
    Its `forward` takes tensors and returns a tensor or a tuple of them.

    Graphs are found by the class's name, and users' weights may hold their own. So once a pipeline has been
    released, give it a new name whenever its inputs or outputs change their meaning.
    """

    network: nn.Module

    def __init__(self, config: Config) -> None:
        super().__init__()

    def inputs(self) -> list[Input]:
        """Describes the arguments of `forward`."""
        raise NotImplementedError

    @classmethod
    def shipped_configs(cls) -> list[Config]:
        """Lists the configurations whose graphs are shipped, as weights files give them."""
        raise NotImplementedError


def pipelines_in(module: ModuleType) -> dict[str, type[Pipeline]]:
    """Finds a module's public pipelines, by their names as 'module:class'."""
    found = {}
    for name, value in vars(module).items():
        is_pipeline = isinstance(value, type) and issubclass(value, Pipeline)
        if is_pipeline and value.__module__ == module.__name__ and not name.startswith("_"):
            found[f"{module.__name__}:{name}"] = value
    return found


def shipped_config(job: str) -> Config:
    """Reads the configuration of a shipped network."""
    return load_weights(SHIPPED / f"{job}.safetensors", job).settings["network"]


def as_tensors(arrays: dict[str, np.ndarray]) -> dict[str, Tensor]:
    return {key: torch.tensor(array) for key, array in arrays.items()}


def build_pipeline(name: str, config: Config) -> Pipeline:
    """Builds the pipeline 'module:class' for inference, with untrained weights."""
    return pkgutil.resolve_name(name)(config).eval().requires_grad_(False)


def channels_last(x: Tensor) -> Tensor:
    """Lays images and volumes out in memory as convolutions run fastest."""
    layouts = {4: torch.channels_last, 5: torch.channels_last_3d}
    return x.to(memory_format=layouts[x.ndim]) if x.ndim in layouts else x


def move_to(module: nn.Module, device: torch.device) -> nn.Module:
    for parameter in module.to(device).parameters():
        parameter.data = channels_last(parameter.data)
    return module


class TorchSession:
    """A pipeline, filled with weights and ready to run on a device."""

    def __init__(self, name: str, weights: Weights, device: Device) -> None:
        try:
            pipeline = build_pipeline(name, weights.settings["network"])
            if hasattr(pipeline, "network"):
                pipeline.network.load_state_dict(as_tensors(weights.tensors))
        except (KeyError, TypeError, ValueError, IndexError, RuntimeError) as error:
            raise unusable(weights.path, "damaged") from error
        if device is Device.CPU:
            torch.set_num_threads(thread_count())
        self._device = device.value
        self._pipeline = move_to(pipeline, torch.device(self._device))

    def run(self, *inputs: np.ndarray) -> list[np.ndarray]:
        # cuDNN would otherwise round to TF32, and results would depend on the device.
        with torch.inference_mode(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            outputs = self._pipeline(*(torch.tensor(array, device=self._device) for array in inputs))
        if isinstance(outputs, Tensor):
            outputs = [outputs]
        return [output.cpu().numpy() for output in outputs]


def free_gpu_memory(device: Device) -> None:
    (torch.cuda if device is Device.CUDA else torch.mps).empty_cache()
