"""The error-feedback multi-scale network, for super-resolution.

No convolution has a bias, so doubling the input doubles the output: contrasts beyond those seen in
training, such as dense bone's, are treated like the ones that were seen.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class ErrorFeedbackConfig:
    """The defaults are the published network. `small` is the input's size, `large` the output's."""

    scale: int = 2
    in_channels: int = 1
    out_channels: int = 1
    small_width: int = 64
    large_width: int = 64
    blocks: int = 7
    iterations: int = 2
    fusion_kernel: int = 3
    up_margin: int = 2
    """How many output pixels a transposed convolution reaches beyond its own input pixel."""
    error_fusion: bool = True
    error_reconstruction: bool = True
    inner_width: int = 0
    """If not 0, convolutions between more channels than this are factorised, with this many inside."""


class FactorisedConv(nn.Module):
    """A convolution in few channels, between two 1x1 convolutions."""

    def __init__(self, inputs: int, outputs: int, kernel: int, inner: int) -> None:
        super().__init__()
        self.narrow = nn.Conv2d(inputs, inner, 1, bias=False)
        self.core = nn.Conv2d(inner, inner, kernel, padding=kernel // 2, bias=False)
        self.widen = nn.Conv2d(inner, outputs, 1, bias=False)
        # These start as rotations, so that the whole starts at the scale of one convolution.
        nn.init.orthogonal_(self.narrow.weight)
        nn.init.orthogonal_(self.widen.weight)

    def forward(self, x: Tensor) -> Tensor:
        return self.widen(self.core(self.narrow(x)))


class _PixelwiseUp(nn.ConvTranspose2d):
    """A transposed 1x1 convolution, computed as a plain one, which the CPU's runtime does faster."""

    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override]
        return nn.functional.conv2d(x, self.weight.transpose(0, 1))


class _ToImage(nn.Conv2d):
    """A 3x3 convolution to very few channels."""

    def forward(self, x: Tensor) -> Tensor:
        if not torch.compiler.is_compiling():
            return super().forward(x)
        # ONNX Runtime pads a convolution's outputs to 8 or 16 channels, but not a transposed one's.
        return nn.functional.conv_transpose2d(x, self.weight.transpose(0, 1).flip(2, 3), padding=1)


def _activated(layer: nn.Module) -> nn.Sequential:
    return nn.Sequential(layer, nn.PReLU())


def _conv(inputs: int, outputs: int, kernel: int = 3, inner: int = 0) -> nn.Sequential:
    if 0 < inner < min(inputs, outputs):
        return _activated(FactorisedConv(inputs, outputs, kernel, inner))
    return _activated(nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False))


def _up(config: ErrorFeedbackConfig) -> nn.Sequential:
    kernel = config.scale + 2 * config.up_margin
    kind = _PixelwiseUp if kernel == 1 else nn.ConvTranspose2d
    return _activated(kind(config.small_width, config.large_width, kernel, config.scale, config.up_margin, bias=False))


def _down(config: ErrorFeedbackConfig) -> nn.Sequential:
    small, large, scale = config.small_width, config.large_width, config.scale
    if scale == 1:
        return _conv(large, small, inner=config.inner_width)
    return _activated(nn.Conv2d(large, small, scale + 2, scale, 1, bias=False))


class Fusion(nn.Module):
    """a + conv(a - b), or else a convolution of the two concatenated."""

    def __init__(self, width: int, config: ErrorFeedbackConfig) -> None:
        super().__init__()
        self.by_error = config.error_fusion
        self.conv = _conv(width if self.by_error else 2 * width, width, config.fusion_kernel)

    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        return a + self.conv(a - b) if self.by_error else self.conv(torch.cat([a, b], 1))


class MultiScaleBlock(nn.Module):
    """One 3x3 beside two stacked; both go up to full size, are fused there, and come back."""

    def __init__(self, inputs: int, config: ErrorFeedbackConfig) -> None:
        super().__init__()
        small, large, inner = config.small_width, config.large_width, config.inner_width
        self.bottleneck = _conv(inputs * small, small, 1)
        self.narrow = _conv(small, small, inner=inner)
        self.wide = nn.Sequential(_conv(small, small, inner=inner), _conv(small, small, inner=inner))
        self.small_fusions = nn.ModuleList(Fusion(small, config) for _ in range(3))
        self.ups = nn.ModuleList(_up(config) for _ in range(2))
        self.large_fusions = nn.ModuleList(Fusion(large, config) for _ in range(3))
        self.down = _down(config)

    def forward(self, earlier: list[Tensor], large: Tensor) -> tuple[Tensor, Tensor]:
        small = self.bottleneck(torch.cat(earlier, 1))
        narrow = self.small_fusions[0](self.narrow(small), small)
        wide = self.small_fusions[2](self.small_fusions[1](self.wide(small), small), narrow)
        large = self.large_fusions[2](
            self.large_fusions[0](self.ups[0](narrow), large), self.large_fusions[1](self.ups[1](wide), large)
        )
        return wide + self.down(large), large


class ErrorFeedbackNet(nn.Module):
    def __init__(self, config: ErrorFeedbackConfig) -> None:
        super().__init__()
        self.config = config
        small, large, inner = config.small_width, config.large_width, config.inner_width
        count = config.iterations
        self.small_head = nn.Sequential(_conv(config.in_channels, small), _conv(small, small, inner=inner))
        self.large_head = nn.Sequential(_conv(config.out_channels, large), _conv(large, large, inner=inner))
        self.blocks = nn.ModuleList(MultiScaleBlock(2 + index, config) for index in range(config.blocks))
        self.small_to_large = nn.Sequential(_conv(count * small, small, 1), _up(config))
        if config.error_reconstruction:
            self.backwards = nn.ModuleList(Fusion(large, config) for _ in range(count - 1))
            widths = [large] * (count + 1)
        else:
            self.backwards = nn.ModuleList()
            widths = [large * (count + 1)]
        self.images = nn.ModuleList(_ToImage(w, config.out_channels, 3, padding=1, bias=False) for w in widths)

    def forward(self, image: Tensor, interpolated: Tensor) -> Tensor:
        """Maps (n, in_channels, h, w) and its interpolation to (n, out_channels, scale * h, scale * w)."""
        image, interpolated = (x.contiguous(memory_format=torch.channels_last) for x in (image, interpolated))
        first, large = self.small_head(image), self.large_head(interpolated)
        smalls, larges = [first], []
        for _ in range(self.config.iterations):
            # Global feedback: the same blocks run again, on their own last output.
            dense = [first, smalls[-1]]
            for block in self.blocks:
                small, large = block(dense, large)
                dense.append(small)
            smalls.append(dense[-1])
            larges.append(large)
        for index, fusion in reversed(list(enumerate(self.backwards))):
            larges[index] = fusion(larges[index], larges[index + 1])
        features = [*larges, self.small_to_large(torch.cat(smalls[1:], 1))]
        if not self.config.error_reconstruction:
            features = [torch.cat(features, 1)]
        first_image, *others = (to_image(each) for to_image, each in zip(self.images, features, strict=True))
        return sum(others, first_image) / len(features)
