"""The improved DeepLabV3+: MobileNetV2, two fused early layers, DenseASPP and SGE attention."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from ctassist.networks.layers import conv_norm, resized

# MobileNetV2 at stride 16: expansion, channels, repeats, stride.
STAGES = ((1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 1), (6, 320, 1, 1))
SHALLOW_LAYER, MIDDLE_LAYER = 4, 7
SGE_GROUPS = 8


@dataclass(frozen=True)
class DeepLabConfig:
    """The defaults are the published network. With all three switches off it is DeepLabV3+ on MobileNetV2."""

    in_channels: int = 3
    classes: int = 3
    width: float = 1.0
    """Multiplies the backbone's channels."""
    head_width: int = 256
    rates: tuple[int, ...] = (3, 6, 12, 18, 24)
    fusion: bool = True
    dense_aspp: bool = True
    sge: bool = True


class InvertedResidual(nn.Module):
    def __init__(self, inputs: int, outputs: int, expansion: int, stride: int) -> None:
        super().__init__()
        hidden = inputs * expansion
        # ReLU stands for MobileNetV2's ReLU6, which only helps 8-bit arithmetic and trains far slower on a CPU.
        self.layers = nn.Sequential(
            conv_norm(inputs, hidden, 1) if expansion > 1 else nn.Identity(),
            conv_norm(hidden, hidden, 3, stride, groups=hidden),
            conv_norm(hidden, outputs, 1, relu=False),
        )
        self.is_residual = stride == 1 and inputs == outputs

    def forward(self, x: Tensor) -> Tensor:
        return x + self.layers(x) if self.is_residual else self.layers(x)


class SGE(nn.Module):
    """Weights each place, in each group of channels, by its likeness to that group's global mean."""

    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.GroupNorm(SGE_GROUPS, SGE_GROUPS)
        nn.init.zeros_(self.norm.weight)
        nn.init.ones_(self.norm.bias)

    def forward(self, x: Tensor) -> Tensor:
        groups = x.unflatten(1, (SGE_GROUPS, -1))
        likeness = (groups * groups.mean((3, 4), keepdim=True)).sum(2)
        return (groups * self.norm(likeness).sigmoid()[:, :, None]).flatten(1, 2)


class ASPP(nn.Module):
    """Dilated convolutions side by side."""

    def __init__(self, inputs: int, width: int, rates: tuple[int, ...]) -> None:
        super().__init__()
        self.branches = nn.ModuleList(
            [conv_norm(inputs, width, 1), *(conv_norm(inputs, width, dilation=r) for r in rates)]
        )
        self.pooled = nn.Sequential(nn.AdaptiveAvgPool2d(1), conv_norm(inputs, width, 1))
        self.project = conv_norm((len(rates) + 2) * width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.project(torch.cat([*(branch(x) for branch in self.branches), resized(self.pooled(x), x)], 1))


class DenseASPP(nn.Module):
    """Dilated convolutions, each fed all that came before it."""

    def __init__(self, inputs: int, width: int, rates: tuple[int, ...]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            nn.Sequential(conv_norm(inputs + index * width, 2 * width, 1), conv_norm(2 * width, width, dilation=rate))
            for index, rate in enumerate(rates)
        )
        self.project = conv_norm(inputs + len(rates) * width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.layers:
            x = torch.cat([x, layer(x)], 1)
        return self.project(x)


class DeepLab(nn.Module):
    """Maps (n, in_channels, h, w) to logits (n, classes, h, w)."""

    def __init__(self, config: DeepLabConfig) -> None:
        super().__init__()
        self.config = config

        def scaled(channels: int) -> int:
            return max(16, 8 * round(channels * config.width / 8))

        widths = [scaled(32)]
        self.backbone = nn.ModuleList([conv_norm(config.in_channels, widths[0], stride=2)])
        for expansion, channels, repeats, stride in STAGES:
            for repeat in range(repeats):
                self.backbone.append(InvertedResidual(widths[-1], scaled(channels), expansion, 1 if repeat else stride))
                widths.append(scaled(channels))
        shallow, head = widths[SHALLOW_LAYER - 1], config.head_width
        self.middle = conv_norm(widths[MIDDLE_LAYER - 1], shallow) if config.fusion else None
        self.detail = nn.Sequential(
            SGE() if config.sge else nn.Identity(),
            conv_norm(shallow, shallow) if config.fusion else nn.Identity(),
            conv_norm(shallow, 2 * shallow, 1),
        )
        self.context = nn.Sequential(
            DenseASPP(widths[-1], head, config.rates)
            if config.dense_aspp
            else ASPP(widths[-1], head, config.rates[1:-1]),
            SGE() if config.sge else nn.Identity(),
        )
        self.head = nn.Sequential(
            conv_norm(head + 2 * shallow, head), conv_norm(head, head), nn.Conv2d(head, config.classes, 1)
        )

    def forward(self, image: Tensor) -> Tensor:
        layers = [image]
        for layer in self.backbone:
            layers.append(layer(layers[-1]))
        detail = layers[SHALLOW_LAYER]
        if self.middle is not None:
            detail = detail + resized(self.middle(layers[MIDDLE_LAYER]), detail)
        features = torch.cat([resized(self.context(layers[-1]), detail), self.detail(detail)], 1)
        return resized(self.head(features), image)
