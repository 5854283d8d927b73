"""Which stage draws each organ, and what a click, an MR or a short scan does. Boxes stand in for the networks."""

import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pydicom
import pytest

from ctassist import InputError, contour_optic, read_scan, run_batch
from ctassist.batch import Worklist
from ctassist.batch.cohort.manifest import read_manifest
from ctassist.cli import main
from ctassist.optic import Preferences, place_chiasm, read_contours, write_contours
from ctassist.optic.contour import contouring_optic
from ctassist.optic.contouring.inputs import Field
from ctassist.optic.contouring.placed import PlacedChiasm
from ctassist.optic.contouring.pose import Orbits
from ctassist.optic.export.read_folder import folder_key
from ctassist.optic.mr.job import MrResult
from ctassist.optic.redraw import taking_from_mr
from ctassist.optic.request import Mr, OpticRequest
from ctassist.optic.review.concerns import alerts
from ctassist.optic.skull_base.frame import Frame
from ctassist.optic.stages import Host
from ctassist.optic.structures import HIPPOCAMPI
from ctassist.scan import Grid, Mask, Scan
from ctassist.scan.grid import PATIENT_AXES
from ctassist.scan.slices import SliceLayout
from ctassist.worker.job import run_job
from support.batches import InProcess
from support.dicom import write_series
from support.optic import BOXES, NAMES, box_mask, cut, drawn_outlines, small_head, with_mask
from support.tables import read_csv

MR = Scan(np.abs(small_head(1).hu), small_head().grid)
MASS = {"OpticChiasm": ("not_found", "sellar_mass")}
SKULL_BASE = ["Brainstem", "Cochlea_L", "Cochlea_R"]
CLICK, ON_MR = (1.0, -17.0, 3.0), (2.0, -18.0, 5.0)


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    return write_series(tmp_path_factory.mktemp("ct"), small_head(), PatientID="A17")


@pytest.fixture(autouse=True)
def stages(monkeypatch):
    """A test sets `refusals` by stage, the doubts of `empty` structures, and what else the MR shows."""
    state = SimpleNamespace(refusals={}, empty={}, mr={}, empty_on_mr={}, placed=None, ears_mm=-10)

    def refuse(stage):
        if stage in state.refusals:
            raise InputError(state.refusals[stage], thickness_mm=5, limit_mm=3, gap_mm=4)

    def find_orbits(*_):
        refuse("orbits")
        return Orbits(np.array([-10.0, 15, 0]), np.array([12.0, 15, 0]))

    def outline_optic(region, _weights, names, _dsrf_only, chiasm, withhold):
        state.placed = chiasm
        if chiasm:
            refuse(chiasm.source)
        empty = {} if chiasm else MASS if withhold else state.empty
        return drawn_outlines(region.grid, [name for name in NAMES if name in names], empty)

    def drawing_skull_base(scan, names, *_):
        yield from ()
        refuse("skull_base")
        return drawn_outlines(scan.grid, names, state.empty)

    def find_skull_base(*_):
        refuse("skull_base")
        return Frame(np.array([0, -33, state.ears_mm]), PATIENT_AXES)

    def register_mr(*_):
        refuse("registration")
        return np.eye(4)

    def outline_on_mr(grid, _mr, _mr_to_ct, names, _weights):
        refuse("on_mr")
        outlines = drawn_outlines(grid, [name for name in names if name != "OpticChiasm"], state.empty_on_mr)
        seen = MrResult(PlacedChiasm(np.array(ON_MR), "mr"), (), False, replace(outlines, weights="mr 0123456789ab"))
        return replace(seen, **state.mr)

    monkeypatch.setattr("ctassist.optic.contouring.locate.find_orbits", find_orbits)
    monkeypatch.setattr("ctassist.optic.contouring.outline.outline_optic", outline_optic)
    monkeypatch.setattr("ctassist.optic.skull_base.job.drawing_skull_base", drawing_skull_base)
    monkeypatch.setattr("ctassist.optic.skull_base.locate.find_skull_base", find_skull_base)
    monkeypatch.setattr("ctassist.optic.mr.registration.register_mr", register_mr)
    monkeypatch.setattr("ctassist.optic.mr.job.outline_on_mr", outline_on_mr)
    monkeypatch.setattr("ctassist.batch.jobs.optic_case.mr_weights_name", lambda settings: "mr 0123456789ab")
    monkeypatch.setattr("ctassist.batch.run.Caller", InProcess)
    return state


def origins(found):
    return {each.name: each.drawn_from if each.mask.count else None for each in found.structures}


def write_mr(folder, patient_id="A17"):
    sop_class = pydicom.uid.MRImageStorage
    return write_series(folder, MR, PatientID=patient_id, Modality="MR", SOPClassUID=sop_class, RescaleIntercept=0)


def test_all_takes_in_whatever_the_scans_allow(stages):
    assert list(origins(contour_optic(small_head()))) == NAMES[:3]
    assert list(origins(contour_optic(small_head(), organs="all"))) == [*NAMES, *SKULL_BASE]
    with_mr = origins(contour_optic(small_head(), organs="all", mr=MR))
    assert list(with_mr) == list(BOXES)
    assert [name for name in BOXES if with_mr[name] == "mr"] == ["OpticChiasm", "Brainstem", *list(BOXES)[-2:]]
    for organs in ("hippocampi", "all, left hippocampus"):
        with pytest.raises(InputError, match="only with the patient's T1"):
            contour_optic("never read", organs=organs)

    stages.empty = {"Cochlea_L": ("outside_scan",), "Cochlea_R": ("no_labyrinth",)}
    found = contour_optic(small_head(), organs="all")
    assert (found.record.not_shown, [each.name for each in found.withheld]) == (("Cochlea_L",), ["Cochlea_R"])


def test_a_scan_without_orbits_gives_the_skull_base_and_a_chest_is_refused(stages):
    stages.refusals["orbits"] = "no_orbits"
    found = contour_optic(small_head(), organs="all", prv_mm=3)
    assert list(origins(found)) == SKULL_BASE and found.shortfalls() == [f"The scan does not show {', '.join(NAMES)}."]
    found = contour_optic(small_head(), organs="pathway,brainstem")
    assert len(found.withheld) == 3 and "orbits were not found" in found.shortfalls()[0]
    for options in ({}, {"mr": MR}, {"organs": "all", "chiasm_at": CLICK}):
        with pytest.raises(InputError, match="Both orbits"):
            contour_optic(small_head(), **options)
    stages.refusals |= {"skull_base": "no_skull_base", "registration": "mr_not_aligned"}
    for organs, message in (("all", "not of the head"), ("cochleae", "skull base"), ("hippocampi", "aligned")):
        with pytest.raises(InputError, match=message):
            contour_optic(small_head(), organs=organs, mr=MR)


def test_a_pathway_that_lies_in_the_scan_is_missing_if_the_orbits_are_not_recognised(stages, series, tmp_path):
    stages.refusals["orbits"], stages.ears_mm = "no_orbits", -30
    assert main(["optic", str(series), "-o", str(tmp_path), "--organs=all"]) == 3
    data = pydicom.dcmread(tmp_path / "rtstruct.dcm")
    assert data.StructureSetLabel == "NO CHIASM"
    assert {"NO_OpticChiasm", "NO_OpticNrv_L"} < {roi.ROIName for roi in data.StructureSetROISequence}
    assert "not recognised" in data.StructureSetDescription and "click" not in data.StructureSetDescription


def test_a_mass_is_told_of_whichever_scan_and_organs_are_chosen(stages, monkeypatch):
    def with_mass(grid, names, empty=None):
        outlines = boxes(grid, names, empty)
        masses = {"Brainstem": ("brainstem_mass",), "OpticChiasm": ("sellar_mass",)} if empty is stages.empty else {}
        return replace(outlines, structures=[replace(c, doubts=masses.get(c.name, ())) for c in outlines.structures])

    boxes = drawn_outlines
    monkeypatch.setitem(globals(), "drawn_outlines", with_mass)
    assert contour_optic(small_head(), organs="OpticNrv_R", prv_mm=2).prvs["OpticNrv_R"].doubts == ("sellar_mass",)
    assert contour_optic(small_head(), organs="brainstem", mr=MR)["Brainstem"].doubts == ("brainstem_mass", "from_mr")


@pytest.mark.parametrize("order", [1, -1])
def test_an_organs_own_margin_holds_against_its_groups(order):
    margins_mm = dict([("OpticChiasm", 5), ("OpticPathway", 4), ("pathway", 3), ("all", 1)][::order])
    found = contour_optic(small_head(), organs="pathway,eyes", prv_mm=margins_mm)
    assert [found.margins_mm[name] for name in ("OpticChiasm", "OpticPathway", "OpticNrv_L", "Eye_L")] == [5, 4, 3, 1]


def test_a_withheld_chiasm_keeps_the_sites_names_until_it_is_placed(stages, tmp_path):
    stages.empty = MASS
    site = Preferences(*({"OpticChiasm": each} for each in ("Chiasma", (1.0, 0.0, 0.0), 2, "Chiasma+2")))
    write_contours(tmp_path, contour_optic(small_head(), preferences=site))
    placed = place_chiasm(read_contours(tmp_path, small_head()), CLICK)
    assert placed.export_names()[2:] == ["Chiasma", "Chiasma+2"] and placed["OpticChiasm"].colour == (1, 0, 0)


def test_what_a_second_mr_shows_is_no_longer_said_to_be_beyond_the_scan(stages):
    stages.empty_on_mr = {each.name: ("mr_ends",) for each in HIPPOCAMPI}
    found = contour_optic(small_head(), organs="all", mr=MR)
    assert found.shortfalls() == ["The scan does not show Hippocampus_L, Hippocampus_R."]
    stages.empty_on_mr = {}
    taken = run_job(taking_from_mr(lambda: found, Mr(MR), OpticRequest(HIPPOCAMPI), False, Preferences(), Host()))
    assert taken["Hippocampus_L"].mask.count and not taken.shortfalls()


def test_a_slice_missing_at_the_skull_base_costs_only_its_organs(stages):
    stages.refusals["skull_base"] = "missing_slice"
    found = contour_optic(small_head(), organs="all")
    assert [each.name for each in found.withheld] == SKULL_BASE and found["OpticChiasm"].mask.count


def test_organs_from_different_stages_share_no_voxel(monkeypatch):
    monkeypatch.setitem(BOXES, "Brainstem", np.s_[1:8, 50:62, 24:42])
    found = contour_optic(small_head(), organs="pathway,brainstem,hippocampi", mr=MR)
    masks = [each.mask for each in found.structures]
    assert Mask.union(masks).count == sum(mask.count for mask in masks) and found.state == "automatic"
    assert found["OpticChiasm"].mask.count == 336


def test_a_click_beats_the_mr_and_the_mr_beats_the_ct(stages):
    stages.empty, stages.mr = MASS, {"sees_mass": True, "chiasm_doubts": ("mr_mass",)}
    from_mr = contour_optic(small_head(), mr=MR)["OpticChiasm"]
    assert (tuple(stages.placed.centre_mm), from_mr.doubts) == (ON_MR, ("mr_mass", "from_mr"))
    assert from_mr.weights.endswith("; mr 0123456789ab")
    clicked = contour_optic(small_head(), mr=MR, chiasm_at=CLICK)["OpticChiasm"]
    assert (tuple(stages.placed.centre_mm), clicked.doubts) == (CLICK, ("mr_mass", "clicked"))
    stages.mr["chiasm"] = PlacedChiasm(np.array(ON_MR), "mr", mass=Field(MR.hu, MR.grid))
    contour_optic(small_head(), mr=MR, chiasm_at=CLICK)
    assert stages.placed.mass is stages.mr["chiasm"].mass


def test_where_the_mr_falls_short_the_ct_stands_in_except_beside_a_mass(stages):
    stages.mr, stages.empty_on_mr = {"chiasm": None, "chiasm_doubts": ("mr_ends",)}, {"Brainstem": ("mr_ends",)}
    found = contour_optic(small_head(), organs="pathway,brainstem", mr=MR)
    assert set(origins(found).values()) == {"ct"}
    assert (found["OpticChiasm"].doubts, found["Brainstem"].doubts) == (("mr_ends", "chiasm"), ("ct_instead",))
    assert alerts(found) == ["OpticChiasm: The MR does not show all of it clearly, so it was drawn from the CT."]

    stages.mr, stages.refusals = {}, {"mr": "chiasm_point"}
    assert contour_optic(small_head(), mr=MR)["OpticChiasm"].doubts == ("mr_unsure", "chiasm")

    stages.mr = {"chiasm": None, "chiasm_doubts": ("mr_mass", "mr_unsure"), "sees_mass": True}
    assert "with a click on the MR" in contour_optic(small_head(), mr=MR).shortfalls()[0]
    nerve = contour_optic(small_head(), organs="OpticNrv_R", mr=MR)["OpticNrv_R"]
    assert nerve.doubts == ("no_chiasm", "sellar_mass", "mr_mass")


@pytest.mark.parametrize(
    ("refusals", "patient_id", "message"),
    [
        ({"registration": "mr_mirrored"}, "A17", "mirrored"),
        ({"on_mr": "mr_too_thick"}, "A17", "5 mm thick"),
        ({}, "SECRET9", "another patient ID"),
    ],
)
def test_a_refused_mr_leaves_the_cts_result_and_says_so(
    stages, series, tmp_path, capsys, refusals, patient_id, message
):
    stages.refusals, mr, results = refusals, write_mr(tmp_path / "Quentin", patient_id), tmp_path / "results"
    command = ["optic", str(series), "--mr", str(mr), "-o", str(results), "--organs=all", "--prv=2"]
    assert main(command) == 3 and message in capsys.readouterr().err
    found = read_contours(results, read_scan(series))
    assert message in found.mr_refusal and origins(found) == dict.fromkeys([*NAMES, *SKULL_BASE], "ct")
    assert found.prvs["OpticChiasm"].doubts == ("mr_refused", "chiasm")
    assert message in pydicom.dcmread(results / "rtstruct.dcm").StructureSetDescription
    assert not [file for file in results.iterdir() if b"Quentin" in file.read_bytes() or b"SECRET" in file.read_bytes()]
    assert main([*command, "--same-patient", "--overwrite"]) == (3 if refusals else 0)


def test_the_command_says_that_the_chiasm_is_withheld_until_it_is_placed(stages, series, tmp_path, capsys):
    stages.empty = MASS
    command = ["optic", str(series), "-o", str(tmp_path), "--overwrite", "--organs", "pathway,brainstem"]
    assert main(command) == 3
    printed = capsys.readouterr()
    assert printed.out.startswith("OpticChiasm: NOT CONTOURED.") and "OpticChiasm: NOT CONTOURED." in printed.err

    margins = ["--prv", "OpticPathway=2x2x1", "--prv", "brainstem=1.5", "--prv-rounding", "nearest"]
    assert main([*command, "--chiasm-at", "-1,", "-17,", "3", *margins]) == 0
    assert tuple(stages.placed.centre_mm) == (-1, -17, 3) and "placed by a click" in capsys.readouterr().out
    assert read_csv(tmp_path / "optic.csv")[2]["drawn_from"] == "click"
    rois = pydicom.dcmread(tmp_path / "rtstruct.dcm").StructureSetROISequence
    assert [roi.ROIName for roi in rois][3:] == ["Brainstem", "OpticPathway", "Brainstem_PRV", "OpticPathway_PRV"]
    assert "placed by a click" in rois[-1].ROIDescription and "barely visible" not in rois[2].ROIDescription


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"chiasm_at": (1, 2)}, "three numbers"),
        ({"chiasm_at": (1, 2, np.nan)}, "three numbers"),
        ({"chiasm_at": CLICK, "organs": "eyes"}, "can be placed only"),
        ({"prv_mm": {"cochleae": 2}}, "margin for 'cochleae'"),
        ({"prv_rounding": "up"}, "outward, nearest"),
    ],
)
def test_what_cannot_be_done_is_refused_before_the_scan_is_read(options, message):
    with pytest.raises(InputError, match=message):
        contour_optic("never read", **options)


def test_placing_the_chiasm_after_reopening_keeps_edits_reviews_and_margins(stages, tmp_path):
    stages.empty = MASS
    found = contour_optic(small_head(), organs="all,combined", prv_mm=2)
    found = with_mask(with_mask(found, "OpticNrv_R", cut("OpticNrv_R")), "Eye_L", cut("Eye_L", slice(6, 7)))
    write_contours(tmp_path, found.reviewed_by("Ann"))
    opened = read_contours(tmp_path, small_head())

    placed = place_chiasm(opened, CLICK)
    assert not placed.shortfalls() and placed["OpticChiasm"].drawn_from == "click"
    assert [each.name for each in placed.structures if not each.review] == ["OpticChiasm"]
    assert [each.name for each in placed.structures if each.edited] == ["OpticNrv_R", "Eye_L"]
    assert not (box_mask(BOXES["OpticChiasm"]) - placed.drawing.prvs["OpticPathway"].mask).count
    assert placed.prvs["OpticChiasm"].achieved_mm[2] == 2 and "no_chiasm" not in placed.combined.doubts

    again = place_chiasm(with_mask(placed, "OpticChiasm", Mask.empty()), ON_MR, replace_edited=True)
    assert [each.name for each in again.structures if each.edited] == ["Eye_L"] and not again["OpticNrv_R"].review
    assert again["OpticChiasm"].mask.count and tuple(stages.placed.centre_mm) == ON_MR


def test_an_mr_that_comes_later_replaces_only_what_nobody_has_edited_or_clicked(stages):
    def with_mr(found, replace_edited=False):
        return run_job(taking_from_mr(lambda: found, Mr(MR), OpticRequest(HIPPOCAMPI), replace_edited, site, Host()))

    def from_mr(found):
        return [name for name, origin in origins(found).items() if origin == "mr"]

    site, stages.refusals = Preferences(margins_mm={"Hippocampus_L": 5}), {"on_mr": "mr_not_t1"}
    found = contour_optic(small_head(), organs="all", mr=MR).reviewed_by("Ann")
    found = with_mask(found, "Brainstem", cut("Brainstem", slice(54, 55)))
    with pytest.raises(InputError, match="T1"):
        with_mr(found)
    stages.refusals = {}
    taken = with_mr(found)
    assert from_mr(taken) == ["OpticChiasm", "Hippocampus_L", "Hippocampus_R"] and taken["Brainstem"].edited
    assert (taken.shortfalls(), taken.margins_mm, taken["Eye_L"].state) == ([], {"Hippocampus_L": 5}, "reviewed")
    assert from_mr(with_mr(place_chiasm(found, CLICK), True)) == ["Brainstem", "Hippocampus_L", "Hippocampus_R"]


@pytest.mark.parametrize("seed", range(4))
def test_a_click_and_an_mr_find_their_own_slices_in_an_uneven_series(stages, monkeypatch, seed):
    rng, head = np.random.default_rng(seed), small_head()
    heights_mm = np.cumsum(np.where(np.arange(16) < rng.integers(5, 11), *rng.permutation([2, 5])))
    along = rng.choice([-1, 1]) * np.array([0, rng.uniform(-0.3, 0.3), 1])
    slices = SliceLayout((64, 60), head.grid.origin_mm + np.outer(heights_mm, along), head.grid.steps_mm[1:], 2)
    scan = Scan(
        head.hu, Grid(head.grid.shape, slices.positions_mm[0], np.vstack([slices.step_mm, *head.grid.steps_mm[1:]]))
    )
    point_mm = slices.positions_mm[8] + np.array([48, 30]) @ slices.pixel_steps_mm

    def outline_on_mr(grid, *_):
        first, last = (round(grid.to_index(slices.positions_mm[k])[0]) for k in (2, 6))
        outlines = drawn_outlines(grid, ["Brainstem"])
        brainstem = replace(outlines.structures[0], mask=box_mask(np.s_[first - 1 : last + 2, 54:62, 24:36]))
        return MrResult(PlacedChiasm(point_mm, "mr"), (), False, replace(outlines, structures=(brainstem,)))

    def register_mr(ct, *_):
        assert ct.hu[tuple(np.rint(ct.grid.to_index(point_mm)).astype(int))] == pytest.approx(head.hu[8, 48, 30], abs=9)
        return np.eye(4)

    monkeypatch.setattr("ctassist.optic.mr.job.outline_on_mr", outline_on_mr)
    monkeypatch.setattr("ctassist.optic.mr.registration.register_mr", register_mr)
    request = OpticRequest.of("pathway,brainstem", has_mr=True)
    found = run_job(contouring_optic(scan, request, Preferences(), Mr(MR), Host(slices=slices), slices))
    assert found["Brainstem"].mask.box[0] == slice(2, 7)
    assert scan.grid.to_index(stages.placed.centre_mm) == pytest.approx((8, 48, 30))
    place_chiasm(found, point_mm - slices.positions_mm[8] + slices.positions_mm[7])
    assert scan.grid.to_index(stages.placed.centre_mm) == pytest.approx((7, 48, 30))


@pytest.mark.parametrize(
    ("headings", "cells", "expected"),
    [
        ("chiasm_at", '"1, -17, 3"', CLICK),
        ("Chiasm (LPS)", "-1 17 3", CLICK),
        ("chiasm_R,chiasm_A,chiasm_S", "1,-17,3", CLICK),
        ("chiasm,R,A,S", "1;-17;3,5,5,5", CLICK),
        ("chiasm,chiasm dose", "54 Gy,54", None),
        ("chiasm_at", "", None),
        ("chiasm_at", "1 2", "bad_point"),
        ("chiasm_at", "1 2 3; 4 5 6", "two_chiasms_or_mrs"),
        ("chiasm_x,chiasm_y,chiasm_z", "1,2,3", "chiasm_columns"),
    ],
)
def test_a_tables_chiasm_as_people_write_it(tmp_path, headings, cells, expected):
    (tmp_path / "cases.csv").write_text(f"path,{headings}\nct.nrrd,{cells}\n")
    try:
        (case,) = read_manifest(tmp_path / "cases.csv", False, of_heads=True)
        assert (case.refusal.kind if case.refusal else case.chiasm_mm) == expected
    except InputError as refusal:
        assert refusal.kind == expected


def test_a_batch_lists_a_withheld_chiasm_first_until_it_is_placed(stages, series, tmp_path):
    stages.empty, table, output = MASS, tmp_path / "cases.csv", tmp_path / "out"
    write_mr(tmp_path / "Quentin"), write_mr(tmp_path / "Quentin2", "B4")
    rows = ["mr,Quentin,", "click,,1 -17 3", "other,Quentin2,1 -17 3", "lost,Quentin3,", "plain,,"]
    table.write_text("id,MR,chiasm_at,path\n" + "".join(f"{row},{series}\n" for row in rows))
    result = run_batch("optic", table, output)
    assert [each.status for each in result.outcomes] == ["done", "done", "incomplete", "refused", "incomplete"]
    assert "[MR]" in result.outcomes[3].message and result.outcomes[4].doubts[0].startswith("OpticChiasm: NOT")
    chiasms = [row for row in read_csv(output / "results.csv") if row["name"] == "OpticChiasm"]
    assert [row["drawn_from"] for row in chiasms] == ["mr", "click", "click", ""]
    assert [row["outcome"] for row in chiasms] == ["done", "done", "incomplete", "incomplete"]
    assert re.findall(r"<h2.*?>(.*?)<", (output / "contact-sheet.html").read_text())[0] == "plain: incomplete"
    assert not [file for file in output.rglob("*.*") if b"Quentin" in file.read_bytes()]

    case = Worklist(output).case("plain")
    for change, status in ((lambda c: c.reviewed_by("Ann"), "incomplete"), (lambda c: place_chiasm(c, CLICK), "done")):
        found = change(read_contours(case.folder, case.read_scan()))
        write_contours(case.folder, found, opened_key=folder_key(case.folder))
        Worklist(output).write_back()
        assert Worklist(output).case("plain").outcome.status == status
    assert not any("Chiasm" in doubt for doubt in Worklist(output).case("plain").outcome.doubts)

    table.write_text(table.read_text().replace("click,,1 -17 3", "click,,1 -17 4"))
    assert [each.reused for each in run_batch("optic", table, output).outcomes] == [True, False, True, False, True]
