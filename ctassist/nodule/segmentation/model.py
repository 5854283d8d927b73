"""The nodule network, loaded once and run on slices of a window."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from ctassist.inference import SHIPPED, Runner, Weights, cached_model, load_weights
from ctassist.inference.weights import unusable, with_input_channels
from ctassist.nodule.segmentation.inputs import CHANNELS

CLICKED_SLICES = "ctassist.nodule.segmentation.pipelines:ClickedSlices"
CENTRED_SLICES = "ctassist.nodule.segmentation.pipelines:CentredSlices"
FIRST_KERNEL = "encoders.0.0.0.weight"
# The first click networks had this many inputs. Later ones add theirs at the end.
FEWEST_CHANNELS = 14
BATCH_PIXELS = 4 * 48 * 48


class NoduleModel:
    def __init__(self, path: Path) -> None:
        weights = load_weights(path, "nodule")
        if FIRST_KERNEL not in weights.tensors or "network" not in weights.settings:
            raise unusable(path, "damaged")
        self.name = weights.name
        # The `paper` preset does not: it segments single, centred slices.
        self.takes_clicks = FEWEST_CHANNELS <= weights.tensors[FIRST_KERNEL].shape[1] <= CHANNELS
        if self.takes_clicks:
            self._runner = Runner(CLICKED_SLICES, _with_all_inputs(weights), in_parts=True)
        else:
            self._runner = Runner(CENTRED_SLICES, weights)

    def run(self, images: np.ndarray) -> np.ndarray:
        """Gives the logits of a network that takes no clicks."""
        return self._map(images)[0]

    def predict(self, channels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Gives, per slice, each pixel's probability of being lesion, and the logit of a nodule at the click."""
        probability, presence = self._map(channels)
        return probability, presence

    def _map(self, channels: np.ndarray) -> list[np.ndarray]:
        return self._runner.map(channels, batch=max(1, BATCH_PIXELS // channels[0, 0].size))


def _with_all_inputs(weights: Weights) -> Weights:
    """Gives earlier weights the inputs that were added since, without effect."""
    tensors = weights.tensors | {FIRST_KERNEL: with_input_channels(weights.tensors[FIRST_KERNEL], CHANNELS)}
    network = weights.settings["network"] | {"in_channels": CHANNELS}
    return replace(weights, tensors=tensors, settings=weights.settings | {"network": network})


def load_model(weights: Path | None = None) -> NoduleModel:
    """Loads the shipped model, or the click model in `weights`. It is read again only if the file changes."""
    path = weights or SHIPPED / "nodule.safetensors"
    model = cached_model(NoduleModel, path, files=[path])
    if not model.takes_clicks:
        raise unusable(path, "no_click")
    return model


def weights_name(path: Path) -> str:
    return load_model(path).name
