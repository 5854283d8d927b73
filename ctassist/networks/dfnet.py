"""DFNet: a U-Net with space-to-depth downsampling (SPDD) and dual-path fusion of its skips (DPFM)."""

from dataclasses import dataclass
from itertools import pairwise, product
from typing import Any

import torch
from torch import Tensor, nn

from ctassist.networks.layers import conv_norm

SHARPENING_KERNEL = ((0.0, -1.0, 0.0), (-1.0, 5.0, -1.0), (0.0, -1.0, 0.0))


@dataclass(frozen=True)
class DFNetConfig:
    """The defaults are the published network. Without `spdd` and `dpfm` it is a plain U-Net."""

    in_channels: int = 1
    out_channels: int = 1
    widths: tuple[int, ...] = (64, 128, 256, 512, 1024)
    spdd: bool = True
    dpfm: bool = True


def _depthwise(channels: int) -> nn.Conv2d:
    return nn.Conv2d(channels, channels, 3, padding=1, groups=channels, bias=False)


def _separable(channels: int) -> nn.Sequential:
    return nn.Sequential(_depthwise(channels), conv_norm(channels, channels, 1))


def _global_max(x: Tensor) -> Tensor:
    """Pooling trains faster on a CPU, but its export would fix the window's size."""
    if torch.compiler.is_compiling():
        return x.amax((2, 3))
    return nn.functional.max_pool2d(x, x.shape[2:]).flatten(1)


class SPDD(nn.Module):
    """Halves the size without discarding pixels: space to depth, sharpen, mix."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.sharpen = _depthwise(4 * channels)
        with torch.no_grad():
            self.sharpen.weight.copy_(torch.tensor(SHARPENING_KERNEL))
        self.mix = nn.Sequential(
            nn.BatchNorm2d(4 * channels), nn.ReLU(inplace=True), conv_norm(4 * channels, channels, 1)
        )

    def forward(self, x: Tensor) -> Tensor:
        if torch.compiler.is_compiling():
            return self._without_shuffling(x)
        return self.mix(self.sharpen(nn.functional.pixel_unshuffle(x, 2)))

    def _without_shuffling(self, x: Tensor) -> Tensor:
        """Gives the same from four strided convolutions. Space to depth takes ONNX Runtime an eighth of its time."""
        layers: Any = self.mix
        norm, _, (conv, mixed_norm, _) = layers
        phases = []
        for phase, (row, column) in enumerate(product(range(2), repeat=2)):
            padded = nn.functional.pad(x, (2 - column, 1 + column, 2 - row, 1 + row))
            sharp = nn.functional.conv2d(padded, self.sharpen.weight[phase::4], None, 2, 0, 2, x.shape[1])
            mean, variance = norm.running_mean[phase::4], norm.running_var[phase::4]
            gain, bias = norm.weight[phase::4], norm.bias[phase::4]
            phases.append(nn.functional.batch_norm(sharp, mean, variance, gain, bias, eps=norm.eps).relu())
        weight = torch.cat([conv.weight[:, phase::4] for phase in range(4)], 1)
        return mixed_norm(nn.functional.conv2d(torch.cat(phases, 1), weight)).relu()


class DPFM(nn.Module):
    """Fuses a skip with the decoder's features: a residual branch times a channel-gated branch."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.residual = nn.Sequential(conv_norm(channels, channels), _separable(channels))
        self.gate_features = _separable(channels)
        self.gate = nn.Sequential(
            nn.Linear(channels, channels // 2),
            nn.ReLU(inplace=True),
            nn.Linear(channels // 2, channels),
            nn.Sigmoid(),
        )

    def forward(self, skip: Tensor, upsampled: Tensor) -> Tensor:
        x = skip + upsampled
        features = self.gate_features(x)
        gate = self.gate(_global_max(features))
        return (x + self.residual(x)) * (x * gate[:, :, None, None])


class _Concatenate(nn.Module):
    def forward(self, skip: Tensor, upsampled: Tensor) -> Tensor:
        return torch.cat([skip, upsampled], dim=1)


class DFNet(nn.Module):
    """Maps (n, in_channels, h, w) to logits (n, out_channels, h, w); h and w are multiples of 16."""

    def __init__(self, config: DFNetConfig) -> None:
        super().__init__()
        self.config = config
        widths = config.widths
        self.encoders = nn.ModuleList(
            nn.Sequential(conv_norm(a, b), conv_norm(b, b)) for a, b in pairwise((config.in_channels, *widths))
        )
        self.downs = nn.ModuleList(SPDD(w) if config.spdd else nn.MaxPool2d(2) for w in widths[:-1])
        self.ups = nn.ModuleList(nn.ConvTranspose2d(b, a, 2, stride=2) for a, b in pairwise(widths))
        self.fusions = nn.ModuleList(DPFM(w) if config.dpfm else _Concatenate() for w in widths[:-1])
        self.decoders = nn.ModuleList(
            nn.Sequential(conv_norm(w if config.dpfm else 2 * w, w), conv_norm(w, w)) for w in widths[:-1]
        )
        self.head = nn.Conv2d(widths[0], config.out_channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for encoder, down in zip(self.encoders, self.downs, strict=False):
            skips.append(encoder(x))
            x = down(skips[-1])
        x = self.encoders[-1](x)
        for level in reversed(range(len(skips))):
            x = self.decoders[level](self.fusions[level](skips[level], self.ups[level](x)))
        return self.head(x)
