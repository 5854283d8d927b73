"""Gives the sample CTs a made-up patient ID and dates, so that the panel finds the prior as it would a real one."""

import slicer
from slicer.i18n import tr as _

from ctassist.nodule import phantom
from CTAssistLib.volumes import add_volume
from LungNoduleSegLib.worksheet import Volume

DETAILS = {"PatientID": "CTAssist-sample", "Modality": "CT", "BodyPartExamined": "CHEST"}
DATES = ("20250705", "20250106")


def add_prior(sample: Volume) -> None:
    scan, hierarchy = phantom.prior_chest(), slicer.mrmlScene.GetSubjectHierarchyNode()
    prior = add_volume(scan.hu, scan.grid, _("Generated prior"))
    for volume, date in zip((sample, prior), DATES, strict=True):
        for keyword, value in (DETAILS | {"StudyDate": date}).items():
            hierarchy.SetItemAttribute(hierarchy.GetItemByDataNode(volume), f"DICOM.{keyword}", value)
