"""Adopting another program's DICOM SEG."""

import json
import subprocess
import sys
from pathlib import Path

import highdicom
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from scipy import ndimage

from ctassist import nodule
from ctassist.cli import main
from ctassist.errors import InputError
from support.archives import as_dicom, other_programs_seg, skip_pictures
from support.scans import lung, solid


@pytest.fixture(scope="module")
def ct(tmp_path_factory):
    return as_dicom(tmp_path_factory.mktemp("ct"), lung(32, (2, 1, 1)).scan(solid(7, -7, 0, 0), solid(5, 7, 3, 2)))


@pytest.fixture(scope="module")
def labels(ct):
    return ndimage.label(ct.hu > -400)[0].astype(np.uint8)


def by_dcmqi(path, ct, labels):
    sitk.WriteImage(ct.grid.to_sitk(labels), path.with_suffix(".nrrd"))
    code = {"CodeValue": "27925004", "CodingSchemeDesignator": "SCT", "CodeMeaning": "Nodule"}
    codes = {"SegmentedPropertyCategoryCodeSequence": code, "SegmentedPropertyTypeCodeSequence": code}
    segments = [
        {"labelID": k, "SegmentLabel": f"Lesion {k}", "SegmentAlgorithmType": "MANUAL", **codes} for k in (1, 2)
    ]
    details = {"ContentCreatorName": "A", "SeriesNumber": "9", "InstanceNumber": "1", "segmentAttributes": [segments]}
    path.with_suffix(".json").write_text(json.dumps(details))
    command = [Path(sys.executable).with_name("itkimage2segimage"), "--outputDICOM", path]
    command += ["--inputImageList", path.with_suffix(".nrrd"), "--inputMetadata", path.with_suffix(".json")]
    subprocess.run([*command, "--inputDICOMDirectory", ct.dicom.files[0].parent], check=True, capture_output=True)


def shuffled(path, ct, labels):
    data = pydicom.dcmread(other_programs_seg(path, ct, labels))
    order = np.random.default_rng(0).permutation(data.NumberOfFrames)
    data.PixelData = pydicom.pixels.pack_bits(data.pixel_array[order])
    data.PerFrameFunctionalGroupsSequence = [data.PerFrameFunctionalGroupsSequence[k] for k in order]
    data.save_as(path)


def fractional(path, ct, labels):
    other_programs_seg(path, ct, labels, highdicom.seg.SegmentationTypeValues.FRACTIONAL)


@pytest.mark.parametrize("write", [by_dcmqi, shuffled, fractional])
def test_its_segments_become_nodules_voxel_for_voxel(ct, labels, tmp_path, write):
    write(tmp_path / "seg", ct, labels)
    worksheet = nodule.ScanWorksheet(ct)
    for number, key in enumerate(nodule.adopt_seg(worksheet, tmp_path / "seg"), start=1):
        assert np.array_equal(worksheet.mask(key).to_array(labels.shape), labels == number)
    assert len(worksheet.records()) == 2 and worksheet.assessment().signature is None


def test_the_command_names_the_segments_and_adopts_those_asked_for(ct, labels, tmp_path, capsys, monkeypatch):
    skip_pictures(monkeypatch)
    seg = other_programs_seg(tmp_path / "pacs/seg.dcm", ct, labels)
    command, original = ["report", str(ct.dicom.files[0].parent)], seg.read_bytes()
    assert main([*command, str(tmp_path / "new"), "--seg", str(seg)]) == 0
    assert len(nodule.read_results(tmp_path / "new", ct).records()) == 2
    assert main([*command, str(seg.parent)]) == 1 and "Lesion 1, Lesion 2" in capsys.readouterr().err
    assert main([*command, str(seg.parent), "--adopt", "Lesion 2"]) == 0
    assert [mask.count for mask in nodule.read_results(seg.parent, ct).masks().values()] == [(labels == 2).sum()]
    assert (seg.parent / "replaced/seg-1.dcm").read_bytes() == original


def test_a_seg_of_another_series_in_the_same_frame_is_refused_by_name(ct, labels, tmp_path):
    seg = other_programs_seg(tmp_path / "pacs/IM7", as_dicom(tmp_path / "other", ct), labels)
    for attempt in (
        lambda: nodule.adopt_seg(nodule.ScanWorksheet(ct), seg),
        lambda: nodule.read_results(seg.parent, ct),
    ):
        with pytest.raises(InputError, match=r"'Theirs' \(series 9, file IM7\) was drawn on another series"):
            attempt()
    with pytest.raises(InputError, match="no DICOM segmentation"):
        nodule.adopt_seg(nodule.ScanWorksheet(ct), ct.dicom.files[0])
