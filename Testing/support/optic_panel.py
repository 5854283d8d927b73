"""The optic panel on drawn contours. A test file takes over the fixtures that it needs."""

import numpy as np
import pydicom
import pytest
import slicer
from PySide6.QtWidgets import QFileDialog

from ctassist import read_scan
from support.dicom import write_series
from support.optic import (
    drawn_contours,
    small_head,
)
from support.scene import load_dicom

SHAPE = small_head().grid.shape


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    return write_series(tmp_path_factory.mktemp("ct"), small_head(), PatientID="A17")


@pytest.fixture
def volume(series):
    return load_dicom(series)


@pytest.fixture
def run(panel, volume, series):
    from OpticNerveSegLib import store

    panel.review.reviewer.text, panel.prvs.rows["pathway"].margin.value = "", 3.0
    node = store.add_run(volume, drawn_contours(read_scan(series)))
    panel.present(node)
    return node


def choose(monkeypatch, dialog, path):
    monkeypatch.setattr(QFileDialog, dialog, lambda *_: str(path) if "Directory" in dialog else (str(path), ""))


def prv_node(run):
    return run.GetNodeReference("CTAssist.Prvs")


def paint(node, segment_id, volume, mask):
    node.GetSegmentation().SeparateSegmentLabelmap(segment_id)
    slicer.util.updateSegmentBinaryLabelmapFromArray(mask.astype(np.uint8), node, segment_id, volume)


def cells(panel, row):
    return [panel.review.table.widget.item(row, column).text() for column in range(5)]


def roi_names(path):
    return [roi.ROIName for roi in pydicom.dcmread(path).StructureSetROISequence]
