"""Users' weights store their network's configuration by its field names, and find their graph by its hash.

If a test here fails, those weights no longer run. Undo the change, and do not edit these lists but to add to them.
"""

import importlib
import pkgutil
from dataclasses import fields

from ctassist import networks
from ctassist.inference.graph import SHIPPED_GRAPHS

KEYS = {
    "AtlasUNetConfig": "outputs widths is_full_size",
    "CubicUNetConfig": "channels outputs widths full_size",
    "DFNetConfig": "in_channels out_channels widths spdd dpfm",
    "DSRFConfig": (
        "in_channels classes encoder_widths blocks bottleneck stem_stride decoder_widths "
        "hybrid_pooling deep_supervision feedback_passes sub_pixel"
    ),
    "DeepLabConfig": "in_channels classes width head_width rates fusion dense_aspp sge",
    "ErrorFeedbackConfig": (
        "scale in_channels out_channels small_width large_width blocks iterations fusion_kernel "
        "up_margin error_fusion error_reconstruction inner_width"
    ),
    "FinderConfig": "levels proposer_widths classifier_widths",
    "LeanFeedbackConfig": "in_channels out_channels widths iterations error_fusion global_feedback",
    "LobeNetConfig": "lobes widths",
    "UNetConfig": "classes widths",
}
GRAPHS = """
    AtlasShifts-c204e0ca BrainstemProbability-82ffb31e ClassifiedPatches-118fde56 ClickedSlices-596ac486
    CochleaProbability-5c3fd939 FinerDetail-164032b9 InPlaneDetail-3cbd0e5c InPlaneDetail-9463abc0
    InPlaneDetail-a45fa354 InPlaneDetail-e39bed97 InPlaneSlices-3cbd0e5c InPlaneSlices-9463abc0
    InPlaneSlices-a45fa354 InPlaneSlices-e39bed97 LobeLogits-0ce45ce9 MrOrgans-7b3fb24c OrbitProbability-82dd4a1a
    PixelDetail-c5c74884 ProposedCells-118fde56 SellaContours-b47fe48b SideContours-b17f8851 SideContours-fa3a80fc
    SkullBasePlaces-e6fb769c SliceContours-e73086d1 SliceDetail-79be38b9 ThinnerSeries-2917892a
    ThinnerSlices-2917892a ThinnerSlices-79be38b9 ThroughPlaneDetail-94ebbc7b ThroughPlaneDetail-b8076218
    ThroughPlaneDetail-cb2527f7 ThroughPlaneDetail-ee44ab48 ThroughPlaneSlices-94ebbc7b ThroughPlaneSlices-b8076218
    ThroughPlaneSlices-cb2527f7 ThroughPlaneSlices-ee44ab48
"""


def test_each_configuration_keeps_its_keys():
    found = {}
    for module in pkgutil.iter_modules(networks.__path__, "ctassist.networks."):
        for name, value in vars(importlib.import_module(module.name)).items():
            if name.endswith("Config"):
                found[name] = " ".join(field.name for field in fields(value))
    assert found == KEYS


def test_each_released_graph_is_still_shipped():
    """test_runner.py checks that the pipelines ask for the shipped names."""
    assert set(GRAPHS.split()) <= {path.stem for path in SHIPPED_GRAPHS.iterdir()}
