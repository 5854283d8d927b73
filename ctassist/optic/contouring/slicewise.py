"""Runs contouring weights that were trained with CTAssist 0.2.0, which draw the pathway a slice at a time."""

import numpy as np

from ctassist.optic.contouring.inputs import Field, SliceWindow
from ctassist.optic.contouring.model import Contourer
from ctassist.optic.contouring.predict import Pose, Sides
from ctassist.optic.contouring.window import on_slices
from ctassist.optic.structures import CHIASM, LEFT, RIGHT
from ctassist.scan import Grid
from ctassist.scan.section import resample

SLICEWISE_CONFIG = {
    "in_channels": 7,
    "classes": 3,
    "encoder_widths": (16, 32, 48, 64, 64),
    "blocks": (1, 1, 1, 1),
    "bottleneck": False,
    "stem_stride": 1,
    "decoder_widths": (16, 16, 32, 32, 32),
    "hybrid_pooling": True,
    "deep_supervision": True,
    "feedback_passes": 1,
}
"""That release's shipped preset, whose graph is still shipped."""
WINDOW = SliceWindow(80, 1.1, (-11, -6, -3, 0, 3, 6, 11))
OUTPUTS = (LEFT, RIGHT, CHIASM)
BEHIND_ORBITS_MM = 14.0
HALF_HEIGHT_MM = 18.0
SLANTED_STEP_MM = 1.5
# Posterior and left shifts in mm, and whether the view is mirrored.
VIEWS = ((0, 0, False), (0, 0, True), (2.7, -1.6, False), (-1.6, -2.7, True), (-2.7, 1.6, False), (1.6, 2.7, True))


def with_slicewise_pathway(sides: Sides, network: Contourer, image: Field, pose: Pose) -> Sides:
    """Returns `sides` with the nerves and the chiasm as `network` sees them."""
    views = [_predict(network, image, pose, *view) for view in VIEWS]
    result = {}
    for nerve, organs in sides.items():
        window, result[nerve] = organs["nerve"].grid, dict(organs)
        for organ, structure in (("nerve", nerve), ("chiasm", CHIASM)):
            probabilities = [
                resample(view[structure.name].values, view[structure.name].grid, window, 0) for view in views
            ]
            result[nerve][organ] = Field(np.mean(probabilities, 0), window)
    return result


def _predict(
    network: Contourer, image: Field, pose: Pose, back_mm: float, left_mm: float, mirrored: bool
) -> dict[str, Field]:
    """Returns each structure's probability in one view."""
    axes = pose.axes * [[1], [1], [-1 if mirrored else 1]]
    keeps_slices = pose.keeps_slices_of(image.grid)
    step_mm = image.grid.spacing_mm[0] if keeps_slices else SLANTED_STEP_MM
    shape = (2 * int(HALF_HEIGHT_MM / step_mm) + 1, WINDOW.pixels, WINDOW.pixels)
    steps_mm = axes * [[step_mm], [WINDOW.pixel_mm], [WINDOW.pixel_mm]]
    centre_mm = pose.orbits.middle_mm + np.array([0, BEHIND_ORBITS_MM + back_mm, left_mm]) @ pose.axes
    grid = Grid(shape, centre_mm - (np.array(shape) - 1) / 2 @ steps_mm, steps_mm)
    if keeps_slices:
        grid = on_slices(grid, image.grid)
    channels = [image.on(Grid(shape, grid.origin_mm + height * axes[0], steps_mm)) for height in WINDOW.context_mm]
    fields = {}
    probabilities = network.probabilities(np.stack(channels, 1))
    for structure, values in zip(OUTPUTS, np.moveaxis(probabilities, 1, 0), strict=True):
        fields[(mirrored and structure.partner) or structure.name] = Field(values, grid)
    return fields
