"""What a planning system learns of a withheld chiasm and of doubts; the combined pathway; margins by axis."""

import json
from dataclasses import replace

import numpy as np
import pydicom
import pytest

from ctassist import InputError, read_scan
from ctassist.cli import main
from ctassist.io.dicom.contours import ContourFile
from ctassist.io.images.files import read_image_header
from ctassist.io.label_maps import read_segments
from ctassist.optic import Preferences, load_preferences, read_contours, write_contours
from ctassist.optic.doubts import NOTICES, OPTIC_DOUBTS
from ctassist.optic.export.picture import report_lines
from ctassist.optic.review.concerns import alerts, export_concerns
from ctassist.scan import Mask
from support.dicom import write_series
from support.optic import BOXES, NAMES, WEIGHTS, box_mask, cut, drawn_contours, small_head, with_mask, without_chiasm
from support.tables import read_csv

CHIASM = box_mask(BOXES["OpticChiasm"])


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    return read_scan(write_series(tmp_path_factory.mktemp("ct"), small_head()))


def descriptions(found, tmp_path):
    found.write_rtstruct(tmp_path / "rt.dcm")
    return {roi.ROIName: roi.ROIDescription for roi in pydicom.dcmread(tmp_path / "rt.dcm").StructureSetROISequence}


def with_doubts(found, name, doubts, weights=WEIGHTS):
    own = replace(found.record.structures[name], doubts=tuple(doubts), weights=weights)
    return replace(found, record=replace(found.record, structures={**found.record.structures, name: own}))


@pytest.mark.parametrize("reviewer", [None, "Ann"])
def test_a_withheld_chiasm_shows_in_every_part_of_the_structure_set(scan, tmp_path, validator, reviewer):
    found = without_chiasm(scan).with_prvs(3).with_combined().reviewed_by(reviewer)
    written = descriptions(found, tmp_path)
    marker = written.pop("NO_OpticChiasm")
    assert list(written) == [
        *("OpticNrv_L", "OpticNrv_R", "OpticPathway~"),
        *("OpticNrv_PRV03_L", "OpticNrv_PRV03_R", "OpticPathwa~_PRV"),
    ]
    assert all(text.startswith("THERE IS NO CHIASM CONTOUR") for text in written.values())
    data = pydicom.dcmread(tmp_path / "rt.dcm")
    for text in (marker, data.StructureSetDescription, export_concerns(found)[0], report_lines(found)[0]):
        assert text.startswith("OpticChiasm: NOT CONTOURED. The CT seems to show a mass") and "with a click" in text
    assert data.StructureSetLabel == "NO CHIASM" and data.SeriesDescription.endswith("NO CHIASM")
    assert "ContourSequence" not in data.ROIContourSequence[-1]
    assert data.RTROIObservationsSequence[-1].RTROIIdentificationCodeSequence[0].CodeMeaning == "Tissue"
    assert validator(tmp_path / "rt.dcm") == set()
    assert sum(each.mask.count > 0 for each in ContourFile.open(tmp_path / "rt.dcm").read(scan, bool)) == 6

    found.write_seg(tmp_path / "seg.dcm")
    data = pydicom.dcmread(tmp_path / "seg.dcm")
    assert [segment.SegmentDescription for segment in data.SegmentSequence] == list(written.values())
    assert data.ImageComments == found.shortfalls()[0]
    assert data.SeriesDescription.endswith("NO CHIASM") and validator(tmp_path / "seg.dcm") == set()


def test_an_extended_structure_set_also_says_that_the_chiasm_is_missing(scan, tmp_path):
    drawn_contours(scan, NAMES[3:5]).write_rtstruct(tmp_path / "theirs.dcm")
    assert without_chiasm(scan).write_rtstruct(tmp_path / "rt.dcm", add_to=tmp_path / "theirs.dcm") == NAMES[:2]
    assert pydicom.dcmread(tmp_path / "rt.dcm").StructureSetROISequence[-1].ROIName == "NO_OpticChiasm"


def test_a_withheld_chiasm_is_stored_and_can_be_painted_after_reopening(scan, tmp_path):
    write_contours(tmp_path / "results", without_chiasm(scan).with_prvs(2).with_combined())
    rows = {row["name"]: row for row in read_csv(tmp_path / "results/optic.csv")}
    assert (rows["OpticChiasm"]["status"], rows["OpticChiasm"]["doubts"]) == ("withheld", "not_found sellar_mass")
    assert rows["OpticPathway"]["doubts"].split()[:2] == ["incomplete", "no_chiasm"]
    tags = read_image_header(tmp_path / "results/OpticNrv_R-prv.seg.nrrd").fields["Segment0_Tags"]
    assert "CTAssist.Doubts:no_chiasm|" in tags
    assert main(["share", str(tmp_path / "results"), "-o", str(tmp_path / "copy")]) == 0
    assert [row["status"] for row in read_csv(tmp_path / "copy/optic.csv")] == ["draft", "draft", "withheld", "draft"]

    opened = read_contours(tmp_path / "results", scan)
    assert ([each.name for each in opened.withheld], opened.state) == (["OpticChiasm"], "automatic")
    own = replace(opened.drawing.segments["OpticNrv_L"], name="OpticChiasm", mask=CHIASM)
    painted = replace(opened, drawing=replace(opened.drawing, segments={**opened.drawing.segments, "OpticChiasm": own}))
    assert (painted["OpticChiasm"].doubts, painted["OpticNrv_R"].doubts) == (("sellar_mass", "chiasm"), ())
    assert alerts(painted) == [f"OpticChiasm: {OPTIC_DOUBTS['sellar_mass']}"]
    written = descriptions(painted, tmp_path)
    assert list(written)[2:4] == ["OpticChiasm", "OpticPathway"] and list(written)[-1] == "OpticPathway_PRV"
    assert written["OpticChiasm_PRV2"].startswith("The CT seems to show a mass") and "by hand" in written["OpticChiasm"]
    short = with_mask(painted, "OpticChiasm", cut("OpticChiasm", slice(46, 49)))
    assert short["OpticNrv_R"].doubts == ("edited_gap",) and short.combined.open_gaps_mm


def test_erasing_the_chiasm_warns_on_the_nerves_too(scan, tmp_path):
    erased = with_mask(drawn_contours(scan), "OpticChiasm", Mask.empty())
    assert descriptions(erased, tmp_path)["OpticNrv_R"].startswith("THERE IS NO CHIASM") and not erased.missing


def test_an_eye_that_is_not_there_is_stated_but_leaves_the_plan_complete(scan, tmp_path):
    found = drawn_contours(scan, empty=dict.fromkeys(["Eye_L", "Lens_L"], ("no_eye",)))
    found = with_doubts(found, "OpticNrv_L", ["no_eye"]).with_prvs(2, "all")
    assert not found.withheld and found.shortfalls()[0].startswith("Eye_L, Lens_L: NOT CONTOURED. No eye was seen")
    write_contours(tmp_path, found)
    opened = read_contours(tmp_path, scan)
    assert opened.structures == found.structures
    written = descriptions(opened, tmp_path)
    assert written["OpticNrv_PRV02_L"].startswith("No eye was seen") and "NO_Eye_L" in written


@pytest.mark.parametrize("seed", range(4))
def test_every_doubt_reaches_the_organ_and_its_prv_most_serious_first_however_many_there_are(scan, tmp_path, seed):
    rng, measured = (
        np.random.default_rng(seed),
        ("gap", "edited_gap", "modelled", "no_chiasm", "incomplete", "not_found", *NOTICES),
    )
    doubts = rng.permutation([doubt for doubt in OPTIC_DOUBTS if doubt not in measured])[: 3 + 9 * seed].tolist()
    weights = "; ".join(f"optic-network-{number}.safetensors 0123456789ab" for number in range(5))
    found = with_doubts(drawn_contours(scan, NAMES[:3]), "OpticNrv_R", doubts, weights).with_prvs(2).with_combined()
    written = descriptions(found, tmp_path)
    for name in ("OpticNrv_R", "OpticNrv_PRV02_R", "OpticPathway", "OpticPathway_PRV"):
        text, keys = written[name], written[name].partition("Also: ")[2].partition(".")[0].split(", ")
        own = [doubt for doubt in OPTIC_DOUBTS if doubt in doubts]
        places = [text.index(OPTIC_DOUBTS[doubt]) if doubt not in keys else 1024 + keys.index(doubt) for doubt in own]
        assert places == sorted(places) and len(text.encode()) <= 1024 and weights in text


def test_the_combined_pathway_follows_its_parts_and_their_reviews(scan, tmp_path):
    found = drawn_contours(scan).with_prvs(2).with_combined()
    assert len(found.structures) == 7 and found.combined.mask.count == 192 + 192 + 336
    assert set(found.combined.doubts) == {"modelled", "chiasm"}
    edited = with_mask(found, "OpticNrv_R", cut("OpticNrv_R"))
    assert edited.combined.mask.count == 696 and edited.combined.open_gaps_mm == (2.931,)
    parts = Mask.union(edited.prvs[name].mask for name in NAMES[:3])
    assert edited.prvs["OpticPathway"].mask.shape_key == parts.shape_key

    alone = replace(edited, record=replace(edited.record, left_out=frozenset(NAMES)))
    assert alone.export_names() == ["OpticPathway", "OpticPathway_PRV"]
    assert (alone.reviewed_by("Ann", "OpticChiasm").state, alone.reviewed_by("Ann", "combined").state) == (
        "edited",
        "reviewed",
    )
    write_contours(tmp_path, alone)
    opened = read_contours(tmp_path, scan)
    assert (opened.combined, opened.prvs) == (alone.combined, alone.prvs)
    assert read_segments(tmp_path / "OpticPathway.seg.nrrd")[0].mask.count == 696
    assert len(opened.with_combined(False).prvs) == 3
    with pytest.raises(InputError, match="needs both nerves and the chiasm"):
        drawn_contours(scan, NAMES[:2]).with_combined()


def test_margins_by_axis_and_their_rounding_are_stored_and_become_a_sites(scan, tmp_path):
    found = drawn_contours(scan).with_prvs(2.5, "lenses").with_combined().with_prvs((2, 1, 0))
    painted = found.prvs["Lens_R"].mask | box_mask(np.s_[7:9, 14:18, 14:18])
    nearest = with_mask(found, "Lens_R", painted, "prvs").with_rounding("nearest")
    assert (found.prvs["Lens_L"].achieved_mm[2], nearest.prvs["Lens_L"].achieved_mm[2]) == (4, 2)
    assert nearest.prvs["Lens_R"].kept_as_drawn and nearest.prvs["Lens_R"].mask.count == painted.count
    write_contours(tmp_path, nearest)
    opened = read_contours(tmp_path, scan)
    assert opened.prvs == nearest.prvs
    text = descriptions(opened, tmp_path)["OpticPathway_PRV"]
    assert "plus 2 x 1 x 0 mm; in whole voxels 2.0 x 1.0 x 0.0 mm" in text and "nearest slice" in text

    opened.preferences().save(tmp_path / "site.json")
    site = load_preferences(tmp_path / "site.json")
    assert (site.rounding, site.combined, site.margins_mm["OpticChiasm"]) == ("nearest", True, (2, 1, 0))
    assert drawn_contours(scan, site=site).prvs["Lens_L"].achieved_mm[2] == 2


@pytest.mark.parametrize(
    "fault", [{"prv_rounding": "up"}, {"rounding": "nearest"}, {"combined": "no"}, {"structures": {"eye l": []}}]
)
def test_a_misspelt_preference_is_refused_by_name(tmp_path, fault):
    (tmp_path / "site.json").write_text(json.dumps({"format_version": 2, "structures": {}} | fault))
    with pytest.raises(InputError, match=r"The fault is at '(prv_rounding|rounding|combined|eye l)'"):
        load_preferences(tmp_path / "site.json")
    with pytest.raises(InputError, match="outward, nearest"):
        Preferences(rounding="up")


@pytest.mark.parametrize("seed", range(6))
def test_whatever_was_done_to_a_result_it_opens_as_it_was_saved(tmp_path, seed):
    rng, names = np.random.default_rng(seed), [*NAMES[:3], "Brainstem", "Cochlea_L"]
    found = drawn_contours(small_head(), names, empty={str(rng.choice(names)): ("not_found",)})
    steps = [
        lambda name: found.with_prvs(rng.choice([1, 2.5, 3], 3), rng.choice([name, "pathway", "combined"])),
        lambda name: found.with_prvs(rng.choice([2, None]), rng.choice([name, "all"])),
        lambda name: found.with_rounding(rng.choice(["outward", "nearest"])),
        lambda name: found.with_combined(rng.random() < 0.8),
        lambda name: found.reviewed_by("Ann", name),
        lambda name: with_mask(found, name, box_mask(BOXES[name]) - box_mask(np.s_[0:16, 0:64, 0 : rng.integers(90)])),
    ]
    for step in rng.choice(steps, 10):
        found = step(str(rng.choice(names)))
    write_contours(tmp_path, found)
    opened = read_contours(tmp_path, found.scan)
    assert (opened.with_union, opened.prvs, opened.margins_mm) == (found.with_union, found.prvs, found.margins_mm)
    assert (opened.state, opened.shortfalls()) == (found.state, found.shortfalls())
    assert all(opened.prvs[name].mask.shape_key == prv.mask.shape_key for name, prv in found.prvs.items())
