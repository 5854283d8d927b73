"""What all exports share: a valid identity, one mask on the source slices, and the names of the weights."""

import tracemalloc
from dataclasses import replace

import highdicom
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom.dataelem import RawDataElement
from pydicom.tag import Tag
from scipy.spatial.transform import Rotation

from ctassist import InputError, read_scan
from ctassist.io.dicom.identity import person_name, valid_values
from ctassist.io.dicom.objects import NewSeries
from ctassist.io.dicom.polygons import trace
from ctassist.io.dicom.rtstruct import write_structure_set
from ctassist.io.dicom.secondary_capture import write_captures
from ctassist.io.dicom.seg import write_seg
from ctassist.io.dicom.source import SourceSeries
from ctassist.io.label_maps import read_segments
from ctassist.io.raster import fill
from ctassist.io.seg_nrrd import write_seg_nrrd
from ctassist.scan import Grid, Mask
from ctassist.scan.codes import Terminology
from ctassist.scan.phantom import Phantom, ball, centred_grid, tube
from ctassist.scan.segment import Algorithm, Segment
from support.dicom import area_mm2, contours, write_enhanced, write_series
from support.scans import CENTRE, lung

WEIGHTS = "nodule.safetensors 0123456789ab"


def segment(mask, name="Optic Nerve L", **others):
    mask = mask if isinstance(mask, Mask) else Mask.of(mask)
    return Segment(name, (1.0, 0.76, 0.03), Terminology(), mask, Algorithm.AUTOMATIC, WEIGHTS, **others)


def raw(**texts):
    """A header as it was read, with these values in it whether they are valid or not."""
    data = pydicom.Dataset()
    for keyword, text in texts.items():
        data[keyword] = RawDataElement(Tag(keyword), None, len(text), text.encode(), 0, True, True)
    return data


@pytest.fixture
def small():
    """Its frames do not end on a byte."""
    return Phantom(centred_grid(CENTRE, (6, 11, 13), (1, 1, 1))).scan((ball(CENTRE, 100), -800))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("keyword", "valid", "invalid"),
    [
        (
            "PatientBirthDate",
            {"19500102": "19500102", "1950-01-02": "19500102", "1950.01.02": "19500102"},
            ["00000000", "19500000", "00/00/0000", "01/02/1950", "ANONYMIZED", "9f86d081", "19500230"],
        ),
        ("StudyTime", {"12:30:00": "123000", "123000.25": "123000.25", "12": "12"}, ["250000", "noon"]),
        ("PatientSex", {"F": "F", "m": "M", "Female": "F"}, ["U", "0", "M\\F"]),
        ("PatientAge", {"045Y": "045Y", "45y": "045Y"}, ["45", "ANON"]),
        ("WindowCenter", {"-600,5": "-600.5", "40\\400": ["40.0", "400.0"]}, ["nan", "wide"]),
        ("SeriesNumber", {"3": "3", "3000566.0": "3000566"}, ["3.5", "1" * 12]),
        ("AccessionNumber", {"A-17": "A-17"}, ["9f86d081884c7d659a2f"]),
        ("StudyDescription", {"Chest\\low dose": "Chest/low dose", "x" * 70: "x" * 64}, []),
        ("PatientID", {"x" * 70: "x" * 70}, []),
        ("DeidentificationMethodCodeSequence", {}, ["ANONYM"]),
    ],
)
def test_a_value_is_made_valid_or_left_out(keyword, valid, invalid, caplog):
    assert {text: valid_values(raw(**{keyword: text}), [keyword])[keyword] for text in valid} == valid
    assert [text for text in invalid if valid_values(raw(**{keyword: text}), [keyword])] == []
    assert not caplog.text


def test_padding_that_is_not_one_number_is_left_out():
    headers = [raw(PixelRepresentation="\1\0", PixelPaddingValue=text) for text in ("\2\0", "\2\0\2\0", "\2\0\2")]
    assert [list(valid_values(header, ["PixelPaddingValue"]).values()) for header in headers] == [["2"], [], []]


@pytest.mark.parametrize(
    ("character_set", "name"),
    [("ISO_IR 144", "Иванов^Пётр"), (["", "ISO 2022 IR 87"], "Yamada^Tarou=山田^太郎"), ("ISO_IR 100", "Müller^Zoë")],
)
def test_a_structure_set_keeps_the_patients_name_when_it_changes_to_utf_8(small, tmp_path, character_set, name):
    scan = read_scan(write_series(tmp_path / "ct", small, SpecificCharacterSet=character_set, PatientName=name))
    mask, foreign = scan.hu < 0, "Sehnerv ü 한"
    write_structure_set(tmp_path / "plain.dcm", scan, [segment(mask, name.rpartition("^")[2])], "Title")
    write_structure_set(tmp_path / "new.dcm", scan, [segment(mask, foreign)], "Title")
    write_structure_set(tmp_path / "extended.dcm", scan, [segment(mask, foreign)], "Title", tmp_path / "plain.dcm")
    sets = [pydicom.dcmread(tmp_path / file) for file in ("plain.dcm", "new.dcm", "extended.dcm")]
    assert [str(data.PatientName) for data in sets] == [name] * 3
    assert [roi.ROIName for roi in sets[2].StructureSetROISequence] == [name.rpartition("^")[2], foreign]


def test_a_reviewers_name_takes_dicoms_form():
    names = {
        "Jane Doe": "Doe^Jane",
        "Doe, Jane": "Doe^Jane",
        "Prof. Dr. Jan van der Berg, MD": "van der Berg^Jan^^Prof. Dr.^MD",
        "Ann": "Ann^",
        "Doe^Jane": "Doe^Jane",
        "山田 太郎": "山田 太郎",
    }
    assert {typed: person_name(typed) for typed in names} == names


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_anonymised_series_gives_valid_objects(small, tmp_path, validator):
    for file in write_series(tmp_path / "ct", small).iterdir():
        data = pydicom.dcmread(file)
        data.update(raw(PatientBirthDate="00/00/0000", PatientSex="U ", StudyDate="00000000", StudyTime="12:30:00"))
        data.update(raw(SliceThickness="1,0 ", PatientIdentityRemoved="YES "))
        data.SOPClassUID = "1.2.3.456"
        del data.StudyInstanceUID
        data.save_as(file)
    scan, paths = read_scan(tmp_path / "ct"), [tmp_path / name for name in ("rt.dcm", "seg.dcm", "sc.dcm")]
    segments = [segment(np.ones((2, 3, 3)), "Sehnerv ä 肺", description="long " * 300)]
    write_structure_set(paths[0], scan, segments, "Title")
    write_seg(paths[1], scan, segments, "Title")
    write_captures(
        paths[2:], SourceSeries.of(scan), [(np.zeros((4, 4, 3), np.uint8), "Text")], NewSeries(1, "T"), "CHEST"
    )
    assert [validator(path) for path in paths] == [set()] * 3
    written = [pydicom.dcmread(path) for path in paths]
    identities = {(str(d.PatientName), d.PatientBirthDate, d.StudyTime, d.StudyInstanceUID) for d in written}
    assert identities == {("Müller^Zoë", "", "123000", written[0].StudyInstanceUID)}
    assert written[0].StructureSetROISequence[0].ROIName == "Sehnerv ä 肺"
    assert WEIGHTS in written[0].StructureSetROISequence[0].ROIDescription
    assert WEIGHTS in written[1].SegmentSequence[0].SegmentDescription


@pytest.mark.parametrize("enhanced", [False, True])
def test_overlapping_segments_come_back_from_a_seg(small, tmp_path, validator, dcmqi, enhanced):
    order = [3, 0, 5, 1, 4, 2]
    scan = read_scan(write_enhanced(tmp_path / "ct.dcm", small, order) if enhanced else write_series(tmp_path, small))
    masks = np.random.default_rng(0).random((2, *scan.grid.shape)) < 0.3
    masks[0, 2] = False
    write_seg(tmp_path / "seg.dcm", scan, [segment(masks[0]), replace(segment(masks[1]), algorithm="MANUAL")], "T")
    assert validator(tmp_path / "seg.dcm") == set()
    seg = highdicom.seg.segread(tmp_path / "seg.dcm")
    uids = [pydicom.dcmread(file).SOPInstanceUID for file in scan.dicom.files]
    if enhanced:
        pixels = seg.get_pixels_by_source_frame(uids[0], scan.dicom.frames)
    else:
        pixels = seg.get_pixels_by_source_instance(uids)
        assert np.array_equal(dcmqi.masks(tmp_path / "seg.dcm", scan.to_sitk()), masks)
    assert np.array_equal(np.moveaxis(pixels, -1, 0), masks)
    assert seg.SegmentsOverlap == "YES"
    colour = highdicom.color.CIELabColor.from_rgb(255, 194, 8).value
    assert list(seg.SegmentSequence[0].RecommendedDisplayCIELabValue) == pytest.approx(colour, abs=100)


@pytest.mark.parametrize("seed", range(4))
def test_a_seg_puts_each_voxel_at_its_place_in_any_orientation(tmp_path, validator, dcmqi, seed):
    rng = np.random.default_rng(seed)
    axes = Rotation.random(random_state=seed).as_matrix()
    steps_mm = np.array([np.cross(axes[2], axes[1]), *axes[1:]]) * rng.uniform(0.5, 2.5, (3, 1))
    grid = Grid((7, *rng.integers(9, 15, 2).tolist()), rng.uniform(-99, 99, 3), steps_mm)
    scan = read_scan(write_series(tmp_path / "ct", Phantom(grid).scan((ball((0, 0, 0), 999), -800))))
    labels = rng.integers(0, 4, scan.grid.shape)
    labels[rng.choice(7, 3, replace=False)] = 0
    masks = [labels == label for label in (1, 2, 3)]
    write_seg(tmp_path / "seg.dcm", scan, list(map(segment, masks)), "Title")
    assert validator(tmp_path / "seg.dcm") == set()
    assert np.array_equal(dcmqi.masks(tmp_path / "seg.dcm", scan.to_sitk()), masks)
    seg = pydicom.dcmread(tmp_path / "seg.dcm")
    assert (seg.SegmentsOverlap, len(seg.ReferencedSeriesSequence[0].ReferencedInstanceSequence)) == ("NO", 4)


def test_a_seg_holds_more_segments_than_a_byte_counts(small, tmp_path):
    scan = read_scan(write_series(tmp_path / "ct", small))
    segments = [segment(Mask.at(np.array([[2 + n // 130, n % 130 // 13, n % 13]]))) for n in range(260)]
    write_seg(tmp_path / "seg.dcm", scan, segments, "Title")
    assert pydicom.dcmread(tmp_path / "seg.dcm").pixel_array.sum((1, 2)).tolist() == [1] * 260


def test_on_an_uneven_series_both_objects_hold_one_mask_with_its_volume(tmp_path):
    scan = read_scan(write_series(tmp_path / "ct", lung(32, (1, 1, 1)).scan(), [*range(11), *range(13, 32, 3)]))
    phantom = Phantom(scan.grid)
    slanting = phantom.mask(tube(CENTRE, (1, 0, 0.6), 4)) & phantom.mask(ball(CENTRE, 24))
    between_slices = Mask(np.ones((1, 3, 3), bool), (17, 2, 2))
    segments = [segment(slanting, "Tube"), segment(between_slices, "Sheet")]
    write_structure_set(tmp_path / "rt.dcm", scan, segments, "Title")
    write_seg(tmp_path / "seg.dcm", scan, segments, "Title")
    polygons = contours(pydicom.dcmread(tmp_path / "rt.dcm"))
    uids = [pydicom.dcmread(file).SOPInstanceUID for file in scan.dicom.files]
    seg = highdicom.seg.segread(tmp_path / "seg.dcm")
    areas = seg.get_pixels_by_source_instance(uids, assert_missing_frames_are_empty=True).sum((1, 2))
    assert [area_mm2(polygons[name]) for name in ("Tube", "Sheet")] == pytest.approx(areas.sum(0), abs=0.01)
    assert np.gradient(scan.dicom.positions_mm[:, 2]) @ areas == pytest.approx([slanting.sum(), 9], rel=0.02)


def test_no_export_replaces_another_programs_file(small, tmp_path):
    scan, segments = read_scan(write_series(tmp_path / "ct", small)), [segment(np.ones((2, 3, 3)))]
    own = tmp_path / "own.dcm"
    for _ in range(2):
        write_structure_set(own, scan, segments, "Title")
    clinics = pydicom.dcmread(own)
    del clinics.file_meta.SourceApplicationEntityTitle
    clinics.save_as(own)
    before = own.read_bytes()
    for write in (
        lambda: write_structure_set(own, scan, segments, "Title"),
        lambda: write_seg(own, scan, segments, "Title"),
        lambda: write_seg_nrrd(own, scan.grid, {1: segments[0]}),
    ):
        with pytest.raises(InputError, match="not written by CTAssist"):
            write()
    assert own.read_bytes() == before


@pytest.mark.parametrize("seed", range(4))
def test_polygons_keep_the_pixels_and_their_area(seed):
    section = np.random.default_rng(seed).random((14, 17)) < (0.2, 0.5, 0.7, 0.9)[seed]
    polygons = trace(section)
    assert np.array_equal(np.any([fill(polygon, section.shape) for polygon in polygons], axis=0), section)
    assert area_mm2([(np.insert(p, 2, 0, axis=1), "") for p in polygons]) == pytest.approx(section.sum(), rel=1e-3)


def test_a_disc_is_traced_as_a_circle_and_not_as_stairs():
    radius = np.hypot(*np.mgrid[-9:10, -9:10] - 0.3)
    (smooth,), (exact,) = trace(radius[1:-1, 1:-1] < 6.2), trace(radius[1:-1, 1:-1] < 6.2, 6.2 - radius)
    assert np.linalg.norm(smooth - np.roll(smooth, 1, 0), axis=1).sum() == pytest.approx(2 * np.pi * 6.2, rel=0.02)
    assert np.abs(np.linalg.norm(smooth - 8.3, axis=1) - 6.2).max() < 0.3
    assert np.abs(np.linalg.norm(exact - 8.3, axis=1) - 6.2).max() < 0.03


def test_a_segmentation_file_has_layers_and_names_its_weights(tmp_path):
    rng = np.random.default_rng(0)
    grid = Grid((5, 6, 7), rng.uniform(-99, 99, 3), np.linalg.qr(rng.normal(size=(3, 3)))[0] * [[2.5], [0.7], [0.8]])
    masks = rng.random((2, *grid.shape)) < 0.4
    masks[:, 1] = False
    path = tmp_path / "Müller.seg.nrrd"
    write_seg_nrrd(path, grid, {1: segment(masks[0], "a\\b ä"), 300: segment(masks[1], unreviewed=True)})
    found = read_segments(path, grid)
    assert [each.name for each in found] == ["a\\b ä", "Optic Nerve L"]
    assert np.array_equal([each.mask.to_array(grid.shape) for each in found], masks)
    tags = sitk.ReadImage(path).GetMetaData("Segment1_Tags")
    assert WEIGHTS in tags and f"CTAssist.Unreviewed:{Mask.of(masks[1]).shape_key}|" in tags
    write_seg_nrrd(path, grid, {})
    assert not sitk.GetArrayFromImage(sitk.ReadImage(path)).any()


def test_memory_follows_the_masks_and_not_the_scan(small, tmp_path):
    source = SourceSeries.of(read_scan(write_series(tmp_path / "ct", small)))
    layout = replace(source.layout, size=(512, 512), positions_mm=np.outer(np.arange(640), (0, 0, 1.0)))
    source = replace(source, layout=layout, files=source.files[:1] * 640, frames=(0,) * 640)
    segments = [segment(Mask(np.ones((2, 9, 9), bool), (16 * n, 9 * n, 99)), f"N{n}") for n in range(40)]
    tracemalloc.start()
    write_seg(tmp_path / "seg.dcm", source, segments, "Title")
    write_seg_nrrd(tmp_path / "a.seg.nrrd", layout.grid, dict(enumerate(segments, start=1)))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # A label map of the 80 slices in use has 21 MB, and one of the scan 168 MB.
    assert peak < 35e6
