"""An RTSTRUCT opens again, from the file alone with its CT."""

import copy
from dataclasses import replace

import numpy as np
import pydicom
import pytest
from scipy import ndimage

from ctassist import InputError, read_scan
from ctassist.io.dicom import rtstruct
from ctassist.io.dicom.objects import item
from ctassist.io.dicom.rtstruct import write_structure_set
from ctassist.io.dicom.rtstruct_read import StructureSet
from ctassist.optic import read_contours, read_rtstruct, write_contours
from ctassist.optic.export.table import optic_rows
from ctassist.optic.review.concerns import alerts
from ctassist.optic.review.descriptions import cautions
from ctassist.optic.review.drawing import Drawn
from ctassist.scan import Grid, Mask
from ctassist.scan.codes import Terminology
from ctassist.scan.segment import Algorithm, Segment
from support.dicom import ct_images, sheared, write_images, write_series
from support.optic import BOXES, NAMES, box_mask, cut, drawn_contours, small_head, with_mask, without_chiasm
from support.stored import unpack

PTV = box_mask(np.s_[2:6, 20:40, 20:36])


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    return read_scan(write_series(tmp_path_factory.mktemp("ct"), small_head()))


@pytest.fixture(scope="module")
def reviewed(scan):
    return with_own(drawn_contours(scan, NAMES[:3])).with_prvs(2).with_combined().reviewed_by("Zoë Ånge")


@pytest.fixture(scope="module")
def written(reviewed, tmp_path_factory):
    path = tmp_path_factory.mktemp("set") / "rtstruct.dcm"
    reviewed.write_rtstruct(path)
    return path


def with_own(contours, mask=PTV):
    segments = {**contours.drawing.segments, "Segment_1": Drawn("Pituitary", (0.3, 0.4, 0.5), mask)}
    return replace(contours, drawing=replace(contours.drawing, segments=segments))


def voxels(mask):
    return mask.start, mask.voxels.shape, mask.voxels.tobytes()


def all_of(contours):
    """All that the panel shows and that an export holds."""
    organs = [
        (replace(each, content_key="", review=None), voxels(each.mask), voxels(each.modelled), cautions(each))
        for each in contours.with_union
    ]
    prvs = {
        name: (prv.name, prv.margin_mm, prv.kept_as_drawn, prv.holds_margin, voxels(prv.mask))
        for name, prv in contours.prvs.items()
    }
    reviews = [each.review and (each.review.reviewer, each.review.time) for each in contours.with_union]
    added = {key: (drawn.name, drawn.colour, voxels(drawn.mask)) for key, drawn in contours.added.items()}
    facts = contours.state, contours.margins_mm, contours.record.rounding, contours.record.left_out
    return organs, prvs, reviews, added, facts, contours.shortfalls(), contours.export_names()


def roi(data, name):
    (number,) = [each.ROINumber for each in data.StructureSetROISequence if each.ROIName == name]
    return next(each for each in data.ROIContourSequence if each.ReferencedROINumber == number)


def rewritten(path, target, change=lambda data: None):
    """As an archive or another program saves it: with its own header and encoding, and without private tags."""
    data = pydicom.dcmread(path)
    change(data)
    data.remove_private_tags()
    data.file_meta = pydicom.FileMetaDataset(item(TransferSyntaxUID=pydicom.uid.ExplicitVRLittleEndian))
    pydicom.dcmwrite(target, data, enforce_file_format=True)
    return target


def random_series(folder, rng, kind):
    head = small_head(int(rng.integers(100)))
    steps_mm = head.grid.steps_mm * np.array([rng.uniform(0.6, 1.4), *[rng.uniform(0.5, 1.1)] * 2])[:, None]
    grid = Grid(head.grid.shape, rng.uniform(-400, 400, 3), steps_mm)
    images = ct_images(replace(head, grid=sheared(grid, grid.origin_mm) if "tilted" in kind else grid))
    for k, image in enumerate(images):
        image.ImagePositionPatient[2] = round(
            image.ImagePositionPatient[2] + 0.7 * max(k - 9, 0) * ("uneven" in kind), 4
        )
    return write_images(folder, images)


def random_run(scan, rng):
    def speckled(mask):
        grown = ndimage.binary_dilation(mask.to_array(scan.grid.shape), np.ones((1, 3, 3)))
        return Mask.of(grown & (rng.random(grown.shape) < 0.8))

    names = [*NAMES[:3], *rng.choice(list(BOXES)[3:], 2, replace=False)]
    empty = {name: ("not_found", "sellar_mass") for name in names[2:] if rng.random() < 0.3}
    found = drawn_contours(scan, sorted(names, key=list(BOXES).index), empty=empty)
    found = with_mask(found, "OpticNrv_L", speckled(found["OpticNrv_L"].mask)).fitted()
    found = found.with_rounding(rng.choice(["outward", "nearest"])).with_combined(bool(rng.random() < 0.5))
    found = found.with_prvs(rng.uniform(0.5, 3, rng.choice([1, 3])).round(1).squeeze().tolist(), names[1:4])
    if rng.random() < 0.5:
        found = with_mask(found, "OpticNrv_R", speckled(found.prvs["OpticNrv_R"].mask), "prvs")
    if rng.random() < 0.5:
        found = with_own(found, speckled(PTV))
    found = found.reviewed_by("Zoë Ånge", [name for name in names if rng.random() < 0.8] or "all")
    if rng.random() < 0.3:  # That withdraws its review, and leaves its PRV behind.
        found = with_mask(found, "OpticNrv_R", cut("OpticNrv_R"))
    left_out = frozenset(name for name in names[1:] if rng.random() < 0.2)
    return replace(found, record=replace(found.record, left_out=left_out))


@pytest.mark.parametrize("seed", [*range(8), 19])
def test_any_run_comes_back_as_it_was(tmp_path, seed):
    rng, kind = np.random.default_rng(seed), ["regular", "tilted", "uneven", "tilted and uneven"][seed % 4]
    series = random_series(tmp_path / "ct", rng, kind)
    scan = read_scan(series)
    # Slicer contours a series' own slices, and the command line their resampling.
    found = random_run(scan.read_own_slices() if scan.resampled and seed // 4 % 2 else scan, rng)
    found.write_rtstruct(tmp_path / "first.dcm")
    again = read_rtstruct(tmp_path / "first.dcm", series)
    assert all_of(again) == all_of(found) and not again.remarks and not again.others

    again.write_rtstruct(tmp_path / "second.dcm")
    first, second = (StructureSet.open(tmp_path / name).rois() for name in ("first.dcm", "second.dcm"))
    for one, other in zip(first, second, strict=True):
        assert (one.name, one.description, one.contours_key) == (other.name, other.description, other.contours_key)


def test_an_archive_may_rewrite_it(scan, reviewed, written, tmp_path):
    assert all_of(read_rtstruct(rewritten(written, tmp_path / "archived.dcm"), scan)) == all_of(reviewed)


def test_planning_systems_take_it_and_see_the_same_masks(scan, reviewed, written, validator, rasterise):
    assert validator(written) == set()
    assert not any(element.is_private for element in pydicom.dcmread(written).iterall())
    masks = rasterise(written, scan.to_sitk())
    for segment in read_contours(written, scan).segments().values():
        assert np.array_equal(masks[segment.name], segment.mask.to_array(scan.grid.shape))


def move(name, mm):
    def change(data):
        contour = roi(data, name).ContourSequence[0]
        contour.ContourData = (np.reshape(contour.ContourData, (-1, 3)) + mm).round(4).ravel().tolist()

    return change


def rename(**names):
    def change(data):
        for each in data.StructureSetROISequence:
            each.ROIName = names.get(each.ROIName, each.ROIName)

    return change


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        (move("OpticNrv_L", (0.01, 0, 0)), ["OpticNrv_R", "OpticChiasm"]),
        (move("OpticNrv_L", (0, 0, -2.7)), ["OpticNrv_R", "OpticChiasm"]),
        (lambda data: roi(data, "OpticChiasm").ContourSequence.pop(), ["OpticNrv_L", "OpticNrv_R"]),
        (move("OpticNrv_PRV02_R", (3, 0, 0)), ["OpticNrv_L", "OpticChiasm"]),
        (rename(OpticNrv_L="OpticNrv_R", OpticNrv_R="OpticNrv_L"), ["OpticChiasm"]),
        (rename(OpticNrv_L="Right nerve"), ["OpticNrv_R", "OpticChiasm"]),
        (move("OpticPathway", (1, 0, 0)), []),
        (move("Pituitary", (1, 0, 0)), []),
        (lambda data: data.StructureSetROISequence.pop(0), []),
    ],
)
def test_what_another_program_changed_is_not_reviewed(scan, written, tmp_path, change, kept):
    again = read_rtstruct(rewritten(written, tmp_path / "changed.dcm", change), scan)
    assert [each.structure.name for each in again.structures if each.review] == kept
    assert again.state != "reviewed" and "Another program has changed" in again.remarks[0]


@pytest.mark.parametrize("kind", ["regular", "tilted and uneven"])
def test_a_changed_contour_comes_back_as_it_is_now_and_its_prv_as_it_was(tmp_path, kind):
    scan = read_scan(random_series(tmp_path / "ct", np.random.default_rng(1), kind))
    found = drawn_contours(scan, NAMES[:3]).with_prvs(1).reviewed_by("Ann")
    found.write_rtstruct(tmp_path / "set.dcm")

    def shift(data):
        for contour in roi(data, "OpticNrv_L").ContourSequence:
            contour.ContourData[::3] = [round(x + 5 * scan.grid.spacing_mm[2], 4) for x in contour.ContourData[::3]]

    again = read_rtstruct(rewritten(tmp_path / "set.dcm", tmp_path / "changed.dcm", shift), scan)
    before, now, prv = found["OpticNrv_L"].mask, again["OpticNrv_L"].mask, again.prvs["OpticNrv_L"]
    assert now.indices.mean(0) - before.indices.mean(0) == pytest.approx((0, 0, 5), abs=0.6 * scan.resampled + 1e-6)
    assert voxels(prv.mask) == voxels(found.prvs["OpticNrv_L"].mask) and prv.kept_as_drawn and not prv.holds_margin
    assert "Another program changed it" in alerts(again)[0] and again["OpticNrv_L"].state == "edited"


def test_a_new_name_colour_or_number_is_no_change(scan, written, tmp_path):
    def change(data):
        roi(data, "OpticNrv_L").ROIDisplayColor = [255, 0, 0]
        rename(OpticNrv_L="Sehnerv li")(data)
        for each in data.StructureSetROISequence:
            each.ROINumber = 50 - each.ROINumber
        for each in (*data.ROIContourSequence, *data.RTROIObservationsSequence):
            each.ReferencedROINumber = 50 - each.ReferencedROINumber

    again = read_rtstruct(rewritten(written, tmp_path / "renamed.dcm", change), scan)
    assert (again.state, again["OpticNrv_L"].name, again["OpticNrv_L"].colour) == ("reviewed", "Sehnerv li", (1, 0, 0))


def clinics_set(path, scan):
    segments = [Segment(name, (1, 0, 0), Terminology(), PTV, Algorithm.MANUAL) for name in ("PTV", "OpticChiasm")]
    write_structure_set(path, scan, segments, "Plan")
    return rewritten(path, path, lambda data: data.update(item(Manufacturer="Planner")))


@pytest.mark.parametrize(("organs", "named"), [(NAMES[:2], "OpticNrv_L, OpticNrv_R"), (NAMES[2:3], r"OpticChiasm\^1")])
def test_an_organ_is_not_added_beside_its_own_earlier_contour(scan, tmp_path, organs, named):
    once, twice = tmp_path / "once.dcm", tmp_path / "twice.dcm"
    drawn_contours(scan, NAMES[:3]).write_rtstruct(once, add_to=clinics_set(tmp_path / "clinic.dcm", scan))
    with pytest.raises(InputError, match=f"already has CTAssist's {named}, and"):
        drawn_contours(scan, organs).write_rtstruct(twice, add_to=once)
    assert not twice.exists()
    assert drawn_contours(scan, NAMES[3:5]).write_rtstruct(twice, add_to=once) == NAMES[3:5]


def test_in_a_clinics_set_the_last_run_is_ours_and_the_rest_is_only_shown(
    scan, reviewed, tmp_path, validator, monkeypatch
):
    withheld, clinics = without_chiasm(scan), clinics_set(tmp_path / "clinic.dcm", scan)
    with pytest.raises(InputError, match="holds no optic contours"):
        read_rtstruct(clinics, scan)
    withheld.write_rtstruct(tmp_path / "once.dcm", add_to=clinics)
    again = read_rtstruct(tmp_path / "once.dcm", scan)
    assert all_of(again) == all_of(withheld)
    assert [(each.name, voxels(each.mask)) for each in again.others] == [
        ("PTV", voxels(PTV)),
        ("OpticChiasm", voxels(PTV)),
    ]

    monkeypatch.setattr(rtstruct, "_require_first_addition", lambda *_: None)  # As 0.5.0 wrote such sets.
    reviewed.write_rtstruct(tmp_path / "twice.dcm", add_to=tmp_path / "once.dcm")
    again = read_rtstruct(tmp_path / "twice.dcm", scan)
    assert all_of(again) == all_of(reviewed) and validator(tmp_path / "twice.dcm") == set()
    assert [each.name for each in again.others] == ["PTV", "OpticChiasm", "OpticNrv_L", "OpticNrv_R"]

    bare = rewritten(
        tmp_path / "twice.dcm", tmp_path / "bare.dcm", lambda data: delattr(data, "PerformedProtocolCodeSequence")
    )
    again = read_rtstruct(bare, scan)
    assert [each.name for each in again.others] == ["PTV", "OpticChiasm", "OpticNrv_L", "OpticNrv_R"]
    assert again.margins_mm == reviewed.margins_mm and again["OpticChiasm"].mask.count == 336


def test_the_latest_of_a_folder_holds_and_another_series_is_refused_by_name(scan, reviewed, tmp_path):
    other = read_scan(write_series(tmp_path / "other", scan))
    reviewed.write_rtstruct(tmp_path / "b.dcm")
    with_mask(reviewed, "OpticNrv_L", cut()).write_rtstruct(tmp_path / "a.dcm")
    with pytest.raises(InputError, match=r"a\.dcm was drawn on another CT series"):
        read_rtstruct(tmp_path, other)
    drawn_contours(other).write_rtstruct(tmp_path / "c.dcm")
    again = read_contours(tmp_path, scan)
    assert (again.state, again["OpticNrv_L"].mask.count) == ("edited", cut().count)
    assert again.remarks == ("This is the latest of 2 structure sets with CTAssist's contours.",)

    (tmp_path / "a.dcm").write_bytes((tmp_path / "a.dcm").read_bytes()[:-900])
    with pytest.raises(InputError, match=r"a\.dcm is not a complete"):
        read_rtstruct(tmp_path, scan)


def test_a_series_that_has_not_wholly_arrived_is_refused(tmp_path):
    images = ct_images(small_head())
    drawn_contours(read_scan(write_images(tmp_path / "ct", images)), NAMES[:3]).write_rtstruct(tmp_path / "set.dcm")
    bare = rewritten(
        tmp_path / "set.dcm", tmp_path / "bare.dcm", lambda data: delattr(data, "PerformedProtocolCodeSequence")
    )
    for path, part in ((tmp_path / "set.dcm", images[1:]), (bare, images[8:])):
        with pytest.raises(InputError, match="other slices"):
            read_rtstruct(path, write_images(tmp_path / path.stem, copy.deepcopy(part)))


def test_a_note_that_is_cut_or_newer_and_descriptions_that_are_blanked(scan, reviewed, written, tmp_path):
    def with_note(edit):
        def change(data):
            context = data.PerformedProtocolCodeSequence[0].ProtocolContextSequence[0]
            context.TextValue = edit(context.TextValue)
            for each in data.StructureSetROISequence:
                each.ROIDescription = ""

        return read_rtstruct(rewritten(written, tmp_path / "set.dcm", change), scan)

    assert all_of(with_note(str)) == all_of(reviewed)
    again = with_note(lambda text: text[:1000])
    assert [voxels(each.mask) for each in again.with_union] == [voxels(each.mask) for each in reviewed.with_union]
    assert all("checks_lost" in each.doubts and not each.review for each in again.structures)
    assert again.margins_mm.keys() == reviewed.margins_mm.keys() and again.margins_mm["OpticNrv_L"] == 2
    with pytest.raises(InputError, match="newer"):
        with_note(lambda text: text.replace('"format_version":1', '"format_version":2'))


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """The sets of all releases were drawn on the CT of 0.3.0."""
    folder = unpack("optic-results-0.3.0.zip", tmp_path_factory.mktemp("stored"))
    for release in ("0.2.0", "0.5.0", "0.6.0"):
        unpack(f"rtstruct-{release}.zip", folder / release)
    return folder, read_scan(folder / "ct")


def test_a_set_of_0_2_0(stored):
    again = read_rtstruct(stored[0] / "0.2.0", stored[1])
    assert [voxels(each.mask) for each in again.structures] == [voxels(box_mask(BOXES[name])) for name in NAMES[:3]]
    assert again.margins_mm == dict.fromkeys(NAMES[:3], 2.5) and "checks_lost" in again["OpticNrv_L"].doubts


def test_a_set_of_0_3_0_has_its_folders_masks_and_names_its_reviewer(stored, tmp_path):
    folder, scan = stored
    again, saved = read_rtstruct(folder / "results/rtstruct.dcm", scan), read_contours(folder / "results", scan)
    assert [(each.name, voxels(each.mask), each.edited, each.open_gaps_mm) for each in again.structures] == [
        (each.name, voxels(each.mask), each.edited, each.open_gaps_mm) for each in saved.structures
    ]
    assert all_of(again)[1] == all_of(saved)[1] and again.weights == saved.weights
    assert again["OpticNrv_L"].doubts == ("modelled_somewhere", "unproven_review") and again.state == "edited"
    assert "Reviewed by Ann Müller on 2027-01-01" in again.remarks[0]

    write_contours(tmp_path, again.reviewed_by("Bo"))
    assert all_of(read_contours(tmp_path, scan)) == all_of(read_rtstruct(tmp_path / "rtstruct.dcm", scan))
    assert {(row["status"], row["confidence"]) for row in optic_rows(read_contours(tmp_path, scan))} == {
        ("reviewed", None)
    }


@pytest.mark.parametrize("release", ["0.5.0", "0.6.0"])
def test_a_set_without_a_chiasm_in_a_clinics_own(stored, release):
    again = read_rtstruct(stored[0] / release, stored[1])
    assert [(each.name, each.mask.count, each.drawn_from) for each in again.with_union] == [
        ("Optic Nerve L", 192, "ct"),
        ("OpticNrv_R", 168, "ct"),
        ("OpticChiasm", 0, "ct"),
        ("Brainstem", 672, "mr"),
        ("OpticPathway", 360, "ct"),
    ]
    assert [each.structure.name for each in again.withheld] == ["OpticChiasm"]
    assert "mass in or above the sella" in again.shortfalls()[0] and "no_chiasm" in again["OpticNrv_L"].doubts
    assert [each.edited for each in again.structures] == [False, True, False, False]
    assert {name: (prv.margin_mm, prv.kept_as_drawn) for name, prv in again.prvs.items()} == {
        **dict.fromkeys(["OpticNrv_L", "OpticNrv_R", "OpticPathway"], ((2, 2, 1.5), False)),
        "Brainstem": (3, False),
    }
    assert again.record.rounding == "nearest" and again.export_names()[-1] == "OpticPathwa~_PRV"
    assert [(drawn.name, drawn.mask.count) for drawn in again.added.values()] == [("Pituitary", PTV.count)]
    assert [each.name for each in again.others] == ["PTV", "OpticChiasm"]
    assert bool(again["Brainstem"].review) == (release == "0.6.0")


def test_the_combined_pathway_alone(scan, reviewed, tmp_path):
    alone = replace(reviewed, record=replace(reviewed.record, left_out=frozenset([*NAMES[:3], "Segment_1"])))
    alone.write_rtstruct(tmp_path / "set.dcm")
    again = read_rtstruct(tmp_path / "set.dcm", scan)
    assert all_of(again)[:3] == all_of(alone)[:3] and again.state == "reviewed" and not again.added

    bare = read_rtstruct(
        rewritten(
            tmp_path / "set.dcm", tmp_path / "bare.dcm", lambda data: delattr(data, "PerformedProtocolCodeSequence")
        ),
        scan,
    )
    assert [drawn.name for drawn in bare.added.values()] == alone.export_names() and bare.state == "edited"
    write_contours(tmp_path / "results", bare)
    assert read_contours(tmp_path / "results", scan).export_names() == alone.export_names()
