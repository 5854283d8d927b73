"""Running a network in batches on the best device. A GPU that fails costs time, never the result."""

import copy
from collections.abc import Callable
from functools import cached_property

import numpy as np
import torch
from torch import Tensor, nn

from ctassist.inference import device as devices
from ctassist.inference.fusion import fold_norms, fuse_for_cpu

Work = Callable[[nn.Module, Tensor], Tensor]

MEMORY_SHARE = 0.5
MPS_BYTES = 2**30
# More would not keep a GPU any busier, and with several batches one is copied while another is computed.
MAX_GPU_PIXELS = 8 * 512 * 512


class Runner:
    """`half` allows float16 on CUDA. `pixel_bytes` is roughly the memory that the network needs per input pixel."""

    def __init__(self, network: nn.Module, pixel_bytes: int, half: bool) -> None:
        devices.spare_cores()
        self._network = fold_norms(network.eval().requires_grad_(False)).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._pixel_bytes, self._half = pixel_bytes, half
        self._on_gpu: nn.Module | None = None

    @cached_property
    def _on_cpu(self) -> nn.Module:
        return fuse_for_cpu(copy.deepcopy(self._network))

    def map(self, work: Work, items: np.ndarray, cpu_batch: int) -> Tensor:
        """`work(network, batch)` for all of `items` (n, channels, rows, columns), joined, on the CPU."""
        tensor, device = torch.from_numpy(items), devices.choose_device()
        if device.type != "cpu" and (result := self._try_gpu(work, tensor, device)) is not None:
            return result
        network = self._on_cpu
        with torch.inference_mode():
            return torch.cat(
                [work(network, x.contiguous(memory_format=torch.channels_last)) for x in tensor.split(cpu_batch)]
            )

    def _try_gpu(self, work: Work, items: Tensor, device: torch.device) -> Tensor | None:
        batch = None
        while batch != 0:
            try:
                pixels = min(_free_bytes(device) / self._pixel_bytes, MAX_GPU_PIXELS)
                batch = batch or max(1, min(len(items), int(pixels / items[0, 0].numel())))
                result = self._run_gpu(work, items, device, batch)
            except (RuntimeError, NotImplementedError, TypeError) as error:
                if "out of memory" not in str(error).lower():
                    devices.leave_gpu("failure")
                    break
                batch = (batch or 1) // 2
            else:
                if not self._half or result.isfinite().all():
                    return result
                self._half = False
            torch.cuda.empty_cache()
        else:
            devices.leave_gpu("memory")
        self._on_gpu = None
        return None

    def _run_gpu(self, work: Work, items: Tensor, device: torch.device, batch: int) -> Tensor:
        network = self._on_gpu = self._on_gpu or copy.deepcopy(self._network).to(device)
        with torch.inference_mode():
            if device.type != "cuda":
                return torch.cat([work(network, x.to(device)).cpu() for x in items.split(batch)])
            results, copying, computing = [], torch.cuda.Stream(), torch.cuda.current_stream()
            # TF32 is as coarse as float16, and cuDNN would use it unasked.
            with (
                torch.autocast("cuda", torch.float16, enabled=self._half),
                torch.backends.cudnn.flags(enabled=True, allow_tf32=self._half),
            ):
                for part in items.split(batch):
                    with torch.cuda.stream(copying):
                        x = part.pin_memory().to(device, non_blocking=True)
                    computing.wait_stream(copying)
                    x.record_stream(computing)
                    y = work(network, x.contiguous(memory_format=torch.channels_last))
                    results.append(y.to("cpu", non_blocking=True))
            computing.synchronize()
            return torch.cat(results)


def _free_bytes(device: torch.device) -> float:
    if device.type != "cuda":
        return MPS_BYTES
    cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
    return MEMORY_SHARE * (torch.cuda.mem_get_info(device)[0] + cached)
