"""Checks after an edit, reviews, names, a site's preferences and DICOM exports, on drawn contours."""

import json
from dataclasses import replace

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

from ctassist import InputError, read_scan
from ctassist.optic import Preferences, load_preferences
from ctassist.optic.review.concerns import export_concerns
from ctassist.optic.review.drawing import Drawn
from ctassist.optic.review.gaps import open_gaps_mm
from ctassist.optic.structures import ALL_STRUCTURES, EXPORTABLE, GROUPS, chosen_structures, structure_named
from ctassist.scan import Mask
from support.dicom import contours, sheared, write_series
from support.optic import BOXES, NAMES, WEIGHTS, box_mask, cut, drawn_contours, small_head, with_mask
from support.packaging import ROOT


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    return drawn_contours(read_scan(write_series(tmp_path_factory.mktemp("ct"), small_head())))


def rois(found, tmp_path, **options):
    found.write_rtstruct(tmp_path / "rt.dcm", **options)
    return {roi.ROIName: roi for roi in pydicom.dcmread(tmp_path / "rt.dcm").StructureSetROISequence}


def with_segment(found, key, drawn):
    return replace(found, drawing=replace(found.drawing, segments={**found.drawing.segments, key: drawn}))


def renamed(found, key, name):
    return with_segment(found, key, replace(found.drawing.segments[key], name=name))


def test_organs_are_chosen_by_group_or_by_any_usual_name():
    assert [s.label for s in chosen_structures()] == [1, 2, 3]
    assert [s.label for s in chosen_structures("ALL")] == [1, 2, 3, 4, 5, 7, 8, 6, 9, 10, 13, 14]
    assert [s.name for s in chosen_structures("lenses, Optic Nerve R")] == ["OpticNrv_R", "Lens_L", "Lens_R"]
    named = [structure_named(name).label for name in ("Brain-Stem", "Tronc cérébral", "Lt Cochlea", "Hippo_R")]
    assert named == [6, 6, 9, 14]
    assert [structure_named(name) for name in ("OpticNrv_PRV03_L", "Lens_L+3", "Eye")] == [None] * 3
    for organs in ("parotid", "", []):
        with pytest.raises(InputError, match="pathway, eyes, lenses, brainstem, cochleae, hippocampi, all, combined"):
            chosen_structures(organs)


def test_every_structure_has_a_group_a_label_of_its_own_and_an_entry_in_slicers_terminology():
    """What a new organ needs beside its row in the table."""
    assert {each for group in GROUPS.values() for each in group.structures} == set(ALL_STRUCTURES)
    assert len({structure.label for structure in EXPORTABLE.values()}) == len(EXPORTABLE)
    terminology = json.loads((ROOT / "Resources/Terminology/CTAssist.term.json").read_bytes())
    listed = {}
    for kind in terminology["SegmentationCodes"]["Category"][0]["Type"]:
        for entry in kind.get("Modifier", [kind]):
            listed[entry["3dSlicerLabel"]] = kind["CodeValue"]
    assert {structure.name: structure.organ.code.value for structure in ALL_STRUCTURES}.items() <= listed.items()


def test_a_label_map_shows_each_lens_inside_its_eye(found):
    labels = sitk.GetArrayFromImage(found.to_sitk())
    assert [np.unique(labels[BOXES[name]]).tolist() for name in NAMES] == [[1], [2], [3], [4, 7], [5, 8], [7], [8]]


def test_checks_follow_an_edit_of_the_structure_or_its_neighbours(found):
    assert [contour.open_gaps_mm for contour in found.structures] == [()] * 7
    broken = with_mask(found, "OpticNrv_L", cut())["OpticNrv_L"]
    assert (broken.gaps_mm, broken.doubts, broken.edited) == ((2.931,), ("modelled", "edited_gap"), True)

    smaller_eye = with_mask(found, "Eye_R", cut("Eye_R", slice(20, 22)))["OpticNrv_R"]
    assert (smaller_eye.open_gaps_mm, smaller_eye.doubts, smaller_eye.edited) == ((1.954,), ("edited_gap",), False)
    emptied = with_mask(found, "OpticNrv_L", Mask.empty())
    assert (emptied["OpticNrv_L"].doubts, emptied["OpticNrv_R"].doubts) == (
        ("not_found", "asymmetric"),
        ("asymmetric",),
    )


def test_voxels_that_share_a_corner_have_no_gap():
    assert open_gaps_mm(Mask.of(np.eye(4)[None]), [], np.ones(3)) == ()
    assert open_gaps_mm(Mask.at(np.array([(0, 0, 0), (2, 0, 5), (2, 0, 7)])), [], np.array([3.0, 1, 1])) == (5, 1)


def test_a_review_lasts_until_the_mask_is_edited_or_moved(found):
    reviewed = found.reviewed_by(" Ann  Müller ")
    assert (reviewed.state, reviewed["Lens_L"].review.reviewer, export_concerns(reviewed)) == (
        "reviewed",
        "Ann Müller",
        [],
    )
    chiasm = found["OpticChiasm"].mask
    for mask in (cut("OpticChiasm", slice(51, 52)), Mask(chiasm.voxels, (8, *chiasm.start[1:]))):
        assert export_concerns(with_mask(reviewed, "OpticChiasm", mask)) == ["Not reviewed: OpticChiasm."]
    assert reviewed.reviewed_by(None).state == "automatic"
    with pytest.raises(InputError, match="reviewer's name"):
        found.reviewed_by("  ")


def test_a_broken_or_empty_structure_is_a_concern_even_if_reviewed(found):
    edited = with_mask(with_mask(found, "OpticNrv_L", cut()), "Lens_R", Mask.empty()).reviewed_by("Ann")
    assert export_concerns(edited) == [
        "OpticNrv_L: Open gap of 2.9 mm: the tissue in it is unprotected.",
        "Lens_R: It is empty, and is left out.",
    ]


def test_an_roi_states_its_gaps_modelled_stretch_doubts_and_weights(found, tmp_path, validator):
    edited = with_mask(found, "OpticNrv_L", cut())
    written = rois(edited, tmp_path, prv_mm=3)
    nerve, prv = written["OpticNrv_L"].ROIDescription, written["OpticNrv_PRV03_L"].ROIDescription
    assert nerve.startswith("Edited, not reviewed. Open gap of 2.9 mm") and "8 mm of it (38% of its volume)" in nerve
    assert "OpticNrv_L plus 3 mm; in whole voxels 2.9 x 2.9 x 4.0 mm" in prv and "Open gap" in prv
    assert "barely visible" in written["OpticChiasm"].ROIDescription
    assert all(WEIGHTS in roi.ROIDescription for roi in written.values())
    assert validator(tmp_path / "rt.dcm") == set()

    written = rois(edited.reviewed_by("Ann"), tmp_path)
    assert "barely" not in written["OpticChiasm"].ROIDescription and "Unreviewed" not in written["Eye_L"].ROIDescription
    assert all(text in written["OpticNrv_L"].ROIDescription for text in ("Reviewed by Ann", "Open gap", "shape model"))


@pytest.mark.parametrize("margin_mm", [1, 2, 2.5, 3])
def test_the_structure_set_holds_the_margin_that_was_asked(found, tmp_path, margin_mm):
    found.write_rtstruct(tmp_path / "rt.dcm", prv_mm=margin_mm)
    points = np.concatenate([points for points, _ in list(contours(pydicom.dcmread(tmp_path / "rt.dcm")).values())[-1]])
    assert np.ptp(points, axis=0)[:2] == pytest.approx(np.array([28, 6]) * 0.977 + 2 * margin_mm, abs=0.1)


def test_on_a_tilted_uneven_series_the_margin_holds_on_the_source_slices(tmp_path):
    head = small_head()
    tilted = replace(head, grid=sheared(head.grid, np.zeros(3)))
    scan = read_scan(write_series(tmp_path / "ct", tilted, [0, 2, 4, 6, 8, 9, 10, 11, 12, 13, 14, 15]))
    description = rois(drawn_contours(scan, NAMES[:3]), tmp_path, prv_mm=3)["OpticChiasm_PRV3"].ROIDescription
    assert scan.resampled and min(map(float, description.split("voxels ")[1].split(" mm")[0].split(" x "))) >= 2.85


def test_a_prv_in_a_seg_is_not_coded_as_its_organ(found, tmp_path, validator):
    found.write_seg(tmp_path / "seg.dcm", prv_mm=1)
    segments = pydicom.dcmread(tmp_path / "seg.dcm").SegmentSequence
    assert [segment.SegmentedPropertyTypeCodeSequence[0].CodeValue for segment in segments] == [
        *("18234004", "18234004", "244453006", "79652003", "79652003", "78076003", "78076003"),
        *["130057"] * 3,
    ]
    assert segments[7].AnatomicRegionSequence[0].CodeValue == "18234004"
    assert validator(tmp_path / "seg.dcm") == set()


def test_a_prv_follows_its_organ_until_it_is_painted(found):
    with_prvs = found.with_prvs(2)
    built = with_prvs.prvs["OpticNrv_L"].mask
    longer = with_mask(with_prvs, "OpticNrv_L", box_mask(np.s_[7:9, 22:46, 40:48]))
    assert longer.segments()["OpticNrv_PRV02_L"].mask.count > built.count

    moved = with_mask(with_prvs, "OpticNrv_L", box_mask(np.s_[8:10, 22:46, 40:44])).with_prvs_updated()
    assert moved.drawing.prvs["OpticNrv_L"].mask.start[0] == built.start[0] + 1

    painted = built | box_mask(np.s_[7:9, 30:34, 46:48])
    for organ, holds in ((with_prvs, True), (longer, False)):
        edited = with_mask(organ, "OpticNrv_L", painted, "prvs").reviewed_by("Ann")
        assert edited.with_prvs_updated().segments()["OpticNrv_PRV02_L"].mask.shape_key == painted.shape_key
        assert (export_concerns(edited) == []) == holds


def test_an_export_that_builds_a_painted_prv_anew_is_not_called_edited(found, tmp_path):
    painted = with_mask(found.with_prvs(3), "OpticNrv_L", box_mask(BOXES["Eye_L"]), "prvs")
    for options, state in (({}, "edited"), ({"prv_mm": 2}, "automatic")):
        painted.write_rtstruct(tmp_path / f"{state}.dcm", **options)
        assert state in pydicom.dcmread(tmp_path / f"{state}.dcm").SeriesDescription


def test_the_users_own_segments_are_exported_unless_left_out(tmp_path, found):
    three = drawn_contours(found.scan, NAMES[:3]).with_prvs(3)
    for key, name in (("a", "Lens_L"), ("b", "GTV 1"), ("c", "scratch")):
        three = with_segment(three, key, Drawn(name, (1, 0, 0), box_mask(BOXES["Lens_L"])))
    written = rois(replace(three, record=replace(three.record, left_out=frozenset({"c", "OpticNrv_R"}))), tmp_path)
    assert list(written) == ["OpticNrv_L", "OpticChiasm", "Lens_L", "GTV 1", "OpticNrv_PRV03_L", "OpticChiasm_PRV3"]
    assert written["GTV 1"].ROIGenerationAlgorithm == "MANUAL"


@pytest.mark.parametrize("name", ["Optic Nerve L", "Sehnerv links", "Nervio óptico izq.", "左視神経", "N2"])
def test_an_organ_keeps_a_clinics_name(found, tmp_path, name):
    assert next(iter(rois(renamed(found, "OpticNrv_L", name), tmp_path))) == name


@pytest.mark.parametrize("name", ["OpticNrv_R", "optic nerve rt", "Nerve R", "Chiasm", "a\\b", "a\nb", " ", "x" * 65])
def test_a_name_that_misleads_or_does_not_fit_is_refused(found, tmp_path, name):
    with pytest.raises(InputError, match="A segment is named"):
        renamed(found, "OpticNrv_L", name).write_rtstruct(tmp_path / "rt.dcm")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("write", ["write_rtstruct", "write_seg", "write_seg_nrrd"])
def test_no_export_replaces_another_programs_file(found, tmp_path, write):
    found.write_rtstruct(tmp_path / "own.dcm")
    theirs = pydicom.dcmread(tmp_path / "own.dcm")
    del theirs.file_meta.SourceApplicationEntityTitle
    theirs.save_as(tmp_path / "own.dcm")
    before = (tmp_path / "own.dcm").read_bytes()
    with pytest.raises(InputError, match="not written by CTAssist"):
        getattr(found, write)(tmp_path / "own.dcm")
    assert (tmp_path / "own.dcm").read_bytes() == before


def test_a_site_saves_its_names_colours_and_margins_once(found, tmp_path):
    site = Preferences({"OpticNrv_L": "ON links"}, {"Eye_L": (1, 0, 0)}, {"Lens_L": 2.5}, {"Lens_L": "Linse L 2.5"})
    drawn_contours(found.scan, site=site).preferences().save(tmp_path / "site.json")
    again = drawn_contours(found.scan, site=load_preferences(tmp_path / "site.json"))
    assert again.export_names() == ["ON links", *NAMES[1:], "Linse L 2.5"]
    assert (again["Eye_L"].colour, again.margins_mm) == ((1, 0, 0), {"Lens_L": 2.5})
    assert again.with_prvs(4, "Lens_L", site).export_names()[-1] == "Lens_PRV04_L"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_preferences_as_an_editor_saves_them(tmp_path, encoding):
    text = '{"format_version": 1, "structures": {"left eye": {"name": "Œil G", "prv_mm": 2}}}'
    (tmp_path / "site.json").write_text(text, encoding)
    assert load_preferences(tmp_path / "site.json") == Preferences({"Eye_L": "Œil G"}, {}, {"Eye_L": 2})


@pytest.mark.parametrize(
    ("structures", "message"),
    [
        ({"Eye_L": {"color": "#ff0000"}}, "at 'Eye_L'"),
        ({"Eye_L": {"colour": "red"}}, "at 'Eye_L'"),
        ({"Parotid_L": {}}, "at 'Parotid_L'"),
        ({"Eye_L": {"prv_mm": 30}}, "at most 15"),
        ({"Eye_L": {"name": "Eye right"}}, "other side"),
        ([], "at 'structures'"),
    ],
)
def test_faulty_preferences_are_refused_by_name(tmp_path, structures, message):
    (tmp_path / "site.json").write_text(json.dumps({"format_version": 1, "structures": structures}))
    with pytest.raises(InputError, match=message):
        load_preferences(tmp_path / "site.json")
