"""Training on what users have."""

import re
import shutil
import subprocess
from dataclasses import replace
from itertools import product

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk

import ctassist
from ctassist.cli import main
from ctassist.datasets import chests, samples
from ctassist.datasets.chests import load_chests
from ctassist.datasets.crops import load_crops
from ctassist.datasets.heads import load_heads
from ctassist.datasets.site import SiteData, lidc, structure_of
from ctassist.datasets.site.survey import Survey
from ctassist.inference.weights import load_weights
from ctassist.io.dicom.contours import ContourFile
from ctassist.io.dicom.rtstruct import write_structure_set
from ctassist.io.dicom.seg import write_seg
from ctassist.io.seg_nrrd import write_seg_nrrd
from ctassist.metrics import dice
from ctassist.optic import write_contours
from ctassist.scan import Mask
from ctassist.scan.codes import Terminology
from ctassist.scan.phantom import Phantom, centred_grid
from ctassist.scan.segment import Algorithm, Segment
from support.dicom import write_series
from support.docs import run_commands
from support.optic import drawn_contours, small_head
from support.scans import CENTRE, array_on, lung, solid
from support.stored import unpack
from support.tables import read_csv

NAMES = {
    "OpticNrv_L": ["OpticNrv_L", "Lt Optic Nerve", "optic nerve (left)", "Optic-Nerve-Lt", "L_ON", "Sehnerv links"],
    "OpticNrv_R": ["OpticNerve_R", "RT OPT NERVE", "N_opticus_re", "Nerf optique D"],
    "OpticChiasm": ["OpticChiasm", "Chiasma", "optic chiasm"],
    "nodule": ["Nodule 1", "Lung nodule", "Nodule 2 - Annotation IL057_127364"],
    None: [
        "OpticNrv_PRV03_L",
        "Lt optic nerve+3",
        "OpticNrv~_L",
        "Optic nerves",
        "Chiasm PRV",
        "Colon",
        "Node",
    ],
}


def segment(name, inside, **facts):
    return Segment(name, (1, 0, 0), Terminology(), Mask.of(inside), facts.pop("algorithm", Algorithm.MANUAL), **facts)


def card_scores(path, measure):
    """Those of the shipped and of the new weights."""
    row = re.search(rf"\| {measure} \| ([\d.]+) \| ([\d.]+) \|", path.read_text(encoding="utf-8"))
    return float(row[1]), float(row[2])


def test_structure_names():
    assert {
        structure: [n for n in names if structure_of(n) == structure] for structure, names in NAMES.items()
    } == NAMES


def test_structure_sets_and_segmentations_of_other_programs(dicom_cases, rasterise):
    folder = dicom_cases / "rtstruct_mim"
    scan = ctassist.read_scan(folder)
    (contours,) = filter(None, map(ContourFile.open, filter(lambda path: path.is_file(), folder.iterdir())))
    (drawn,) = contours.read(scan, bool)
    assert dice(drawn.mask.to_array(scan.grid.shape), rasterise(contours.path, scan.to_sitk())[drawn.name]) > 0.99

    folder = dicom_cases / "seg_dcmqi"
    scan = ctassist.read_scan(folder)
    counts = [
        [d.mask.count for d in ContourFile.open(folder / name).read(scan, bool)]
        for name in ("liver.dcm", "partial_overlaps.dcm")
    ]
    assert counts == [[107098], [9602, 11888, 10743, 6693, 4713]]


def test_lidc_outlines_give_the_published_consensus(chest_series, data):
    scan = ctassist.read_scan(chest_series)
    outlines = lidc.read_outlines(
        lidc.contours_of("1.3.6.1.4.1.14519.5.2.1.6279.6001.179049373636438705059720603192"), scan
    )
    consensus = sum(mask.to_array(scan.grid.shape).astype(np.uint8) for mask, _ in outlines) >= 2
    assert np.array_equal(consensus, array_on(sitk.ReadImage(data / samples.CHEST_MASK), scan.to_sitk()))


def test_the_whole_loop_on_real_heads_with_plastimatchs_structure_sets(data, tmp_path, monkeypatch, capsys, rasterise):
    monkeypatch.chdir(tmp_path)
    ids = [
        row["id"]
        for row in read_csv(data / "optic/index.csv")
        if row["coverage"] == "complete" and row["id"] != "0522c0002"
    ][:3]
    for number, name in enumerate(ids):
        ct, labels = (data / "optic" / f"{name}_{kind}.nrrd" for kind in ("ct", "labels"))
        masks = tmp_path / ("contoured/files/structures" if number == 2 else f"masks{number}")
        masks.mkdir(parents=True)
        for label, text in enumerate(("Lt_Optic_Nerve", "OpticNerve_R", "OC", "Tumour"), start=1):
            sitk.WriteImage(sitk.ReadImage(labels) == label, masks / f"{text}.nrrd")
        if number == 2:
            shutil.copy(ct, masks.parent / "img.nrrd")
        else:
            options = [
                "--input-prefix",
                masks,
                "--output-dicom",
                f"contoured/{number}",
                "--patient-id",
                f"secret{number}",
            ]
            subprocess.run(["plastimatch", "convert", "--input", ct, *options], check=True, capture_output=True)

    assert run_commands("docs/researcher/training.md", "On your own patients", "--steps=3") == [0, 0]
    output = capsys.readouterr().out
    assert (
        "Lt_Optic_Nerve -> OpticNrv_L (files/structures/Lt_Optic_Nerve.nrrd)" in output and "not used: Tumour" in output
    )
    assert "3 of 3 scans are usable, of 3 patients." in output
    heads = load_heads(tmp_path / "our-weights/data")
    assert sorted(head.in_val for head in heads) == [False, False, True]
    for head, name in zip(heads, ids, strict=True):
        ours, theirs = head.scan.grid.to_sitk(head.labels), sitk.ReadImage(data / "optic" / f"{name}_labels.nrrd")
        for label in (1, 2, 3):
            assert dice(array_on(ours == label, theirs), sitk.GetArrayFromImage(theirs) == label) > 0.98

    card = (tmp_path / "our-weights/optic-card.md").read_text(encoding="utf-8")
    found = ctassist.contour_optic(heads[0].scan, weights="our-weights")
    assert found.weights.split("; ")[0] in card and "On 1 held-out patient" in card
    shipped, new = card_scores(tmp_path / "our-weights/optic-card.md", "Dice, OpticNrv_L")
    assert shipped > 0.5 and new > shipped - 0.1
    assert "secret" not in card + str(
        load_weights(tmp_path / "our-weights/optic-orbits.safetensors", "optic-orbits").settings
    )


def test_fine_tuning_learns_a_sites_wider_outlines_from_label_maps_and_a_seg(tmp_path):
    root, phantom = tmp_path / "own", lung(50, (2, 0.7, 0.7))
    for folder in ("imagesTr", "labelsTr"):
        (root / folder).mkdir(parents=True)
    for number in (1, 2, 10):
        layer = solid(6 + number)
        sitk.WriteImage(phantom.scan(solid(3 + number)).to_sitk(), root / f"imagesTr/case_{number}_0000.nii.gz")
        sitk.WriteImage(
            phantom.grid.to_sitk(phantom.mask(layer[0]).astype(np.uint8)), root / f"labelsTr/case_{number}.nii.gz"
        )
    series = write_series(root / "dicom", phantom.scan(solid(9)), PatientID="p")
    write_seg(root / "seg.dcm", ctassist.read_scan(series), [segment("Nodule 1", phantom.mask(solid(12)[0]))], "Ours")

    command = ["train", "nodule", "--data", str(root), "-o", str(tmp_path / "run"), "--steps=100", "--batch=8"]
    assert main([*command, "--minutes=0"]) == main(command) == 0
    crops = {split: load_crops(tmp_path / "run/data", split) for split in ("train", "val")}
    assert sorted(round(crop.diameter_mm) for found in crops.values() for crop in found) == [7, 8, 12, 16]
    assert all(crop.hu[~crop.mask].max() < -400 < crop.hu[crop.mask].max() for f in crops.values() for crop in f)
    assert not {c.patient for c in crops["train"]} & {c.patient for c in crops["val"]}
    shipped, new = card_scores(tmp_path / "run/nodule-card.md", "Dice from one click")
    assert shipped > 0.2 and new > shipped + 0.15

    (root / "labelsTr/case_1.nii.gz").unlink()
    assert main(command) == 1


@pytest.mark.parametrize(
    ("mode", "written", "shipped_job"),
    [
        ([], "x2", "x2"),
        (["--through-plane"], "z2", "slices"),
        (["--network=slices"], "slices", "slices"),
        (["--network=pixels"], "pixels", "pixels"),
    ],
)
def test_upscaling_from_any_ct_folder(tmp_path, mode, written, shipped_job):
    for number in range(2):
        scan = Phantom(centred_grid(CENTRE, (12, 112, 112), (1, 0.7, 0.7))).scan(solid(20 + number), seed=number)
        write_series(tmp_path / "own" / str(number), scan, PatientID=str(number))
    assert (
        main(["train", "upscale", "--data", str(tmp_path / "own"), "-o", str(tmp_path / "run"), "--steps=2", *mode])
        == 0
    )
    (weights,) = (tmp_path / "run").glob("*.safetensors")
    assert load_weights(weights, f"upscale-{written}").settings["start_from"].startswith(f"upscale-{shipped_job}.")
    shipped, new = card_scores(weights.with_name(f"{weights.stem}-card.md"), "PSNR after reducing and upscaling, dB")
    assert shipped > 30 and new > shipped - 1


def test_a_label_map_with_other_values_is_not_guessed_at(tmp_path, capsys):
    phantom = lung(20)
    sitk.WriteImage(phantom.scan().to_sitk(), tmp_path / "data.nii.gz")
    labels = np.random.default_rng(0).integers(0, 9, phantom.grid.shape, np.uint8)
    sitk.WriteImage(phantom.grid.to_sitk(labels), tmp_path / "label.nii.gz")
    command = ["train", "optic", "--data", str(tmp_path), "--dry-run"]
    assert main(command) == 0
    assert "0 of 1 scans are usable" in capsys.readouterr().out
    assert main([*command, "--name=6=left", "--name=7=right"]) == 0
    assert (
        "6 -> OpticNrv_L (label.nii.gz)\n  7 -> OpticNrv_R (label.nii.gz)\n  not used: 1, 2, 3"
        in capsys.readouterr().out
    )


def dry_run(folder, capsys, job="nodule"):
    assert main(["train", job, "--data", str(folder), "--dry-run"]) == 0
    return capsys.readouterr().out


def test_contours_are_not_lent_to_another_series_or_scan(tmp_path, capsys):
    scan, drawn = lung(30).scan(solid(8)), segment("Nodule", lung(30).mask(solid(8)[0]))
    write_series(tmp_path / "a" / "same frame", scan)
    write_seg(tmp_path / "a/seg.dcm", ctassist.read_scan(write_series(tmp_path / "own", scan)), [drawn], "Ours")
    assert "0 of 1 scans" in dry_run(tmp_path / "a", capsys)

    (tmp_path / "b").mkdir()
    write_seg_nrrd(tmp_path / "b/p1_replan.seg.nrrd", scan.grid, {1: drawn})
    for other, usable in ((lung(31).scan(), 0), (scan, 1)):
        sitk.WriteImage(other.to_sitk(), tmp_path / "b/p1_ct.nrrd")
        assert f"{usable} of 1 scans" in dry_run(tmp_path / "b", capsys)


def nerves(phantom, diameter_mm, **facts):
    sides = {"OpticNrv_L": -7, "OpticNrv_R": 7}
    return [segment(name, phantom.mask(solid(diameter_mm, r, 0, 0)[0]), **facts) for name, r in sides.items()]


def test_our_own_unreviewed_structure_set_is_no_truth(tmp_path, capsys):
    phantom = lung(30)
    scan = ctassist.read_scan(write_series(tmp_path / "ct", phantom.scan()))
    ours = nerves(phantom, 8, algorithm=Algorithm.AUTOMATIC, weights="w", unreviewed=True)
    write_structure_set(tmp_path / "ours.dcm", scan, ours, "Ours")
    assert "ct: skipped. Its contours are CTAssist's own" in dry_run(tmp_path, capsys, "optic")

    write_structure_set(tmp_path / "manual.dcm", scan, nerves(phantom, 9), "Theirs")
    data = pydicom.dcmread(tmp_path / "manual.dcm")
    data.StructureSetDate = "20010101"
    data.save_as(tmp_path / "manual.dcm")
    listing = dry_run(tmp_path, capsys, "optic")
    assert "ct: usable" in listing and "OpticNrv_L (manual.dcm)" in listing and "contours in ours.dcm" in listing

    data = pydicom.dcmread(tmp_path / "ours.dcm")
    data.ApprovalStatus = "APPROVED"
    data.save_as(tmp_path / "ours.dcm")
    assert "OpticNrv_L (ours.dcm)" in dry_run(tmp_path, capsys, "optic")


def test_our_own_segmentation_counts_once_it_is_edited(tmp_path, capsys):
    phantom, path = lung(30), tmp_path / "p1.seg.nrrd"
    sitk.WriteImage(phantom.scan(solid(8)).to_sitk(), tmp_path / "p1.nrrd")
    ours = segment("Nodule 1", phantom.mask(solid(8)[0]), algorithm=Algorithm.SEMIAUTOMATIC, weights="w")
    write_seg_nrrd(path, phantom.grid, {1: replace(ours, unreviewed=True)})
    assert "0 of 1 scans" in dry_run(tmp_path, capsys)
    image = sitk.ReadImage(path)
    image[:, :, : image.GetDepth() // 2 - 1] = 0
    sitk.WriteImage(image, path)
    assert "1 of 1 scans" in dry_run(tmp_path, capsys)


def test_a_signed_results_folder_beside_its_scan_is_usable(tmp_path, capsys):
    scan = small_head()
    write_contours(tmp_path / "p1", drawn_contours(scan).reviewed_by("Ann"))
    sitk.WriteImage(scan.to_sitk(), tmp_path / "p1/ct.nrrd")
    assert (tmp_path / "p1/optic-modelled.seg.nrrd").exists()
    assert "ct.nrrd: usable" in dry_run(tmp_path, capsys, "optic")


def test_an_export_of_0_2_0_is_no_truth_either(tmp_path, capsys):
    unpack("optic-results-0.2.0.zip", tmp_path)
    shutil.move(tmp_path / "results/optic.seg.nrrd", tmp_path / "ct.seg.nrrd")
    shutil.rmtree(tmp_path / "results")
    assert "Its contours are CTAssist's own" in dry_run(tmp_path, capsys, "optic")


def test_the_dry_run_skips_what_training_would(tmp_path, capsys):
    phantom = lung(30)
    sitk.WriteImage(phantom.scan().to_sitk(), tmp_path / "p1.nrrd")
    write_seg_nrrd(tmp_path / "p1.seg.nrrd", phantom.grid, dict(enumerate(nerves(phantom, 3), start=1)))
    assert "p1.nrrd: skipped. A nerve is not between" in dry_run(tmp_path, capsys, "optic")


def test_whole_chests_are_kept_only_of_training_patients(tmp_path):
    phantom = Phantom(centred_grid(CENTRE, (160, 160, 160), (10, 1, 1)))
    for number in range(2):
        scan = phantom.scan(solid(10), seed=number)
        scan.hu[:, :20] = scan.hu[:, -20:] = scan.hu[:, :, :20] = scan.hu[:, :, -20:] = 30  # The chest wall.
        sitk.WriteImage(scan.to_sitk(), tmp_path / f"p{number}.nrrd")
        write_seg_nrrd(
            tmp_path / f"p{number}.seg.nrrd", phantom.grid, {1: segment("Nodule", phantom.mask(solid(14)[0]))}
        )
    site = SiteData(tmp_path, tmp_path / "run", "nodule", False, {}, False)
    site.convert(0, print)
    (chest,), (crop,) = load_chests(site.folder / "chests", "train"), load_crops(site.folder, "train")
    assert len(read_csv(site.folder / "chests/index.csv")) == 1
    assert crop.id.startswith(chest.id) and len(chest.nodules) == crop.mask.sum()


def test_nnunets_own_description_says_what_its_values_mean(tmp_path, capsys):
    phantom = lung(20)
    sitk.WriteImage(phantom.scan().to_sitk(), tmp_path / "p1.nrrd")
    sitk.WriteImage(
        phantom.grid.to_sitk(np.random.default_rng(0).integers(0, 4, phantom.grid.shape, np.uint8)),
        tmp_path / "p1_labels.nrrd",
    )
    (tmp_path / "dataset.json").write_text('{"labels": {"Chiasm": 1, "OpticNrv_R": 2, "OpticNrv_L": 3}}')
    meanings = re.findall(r"(\d) -> (\w+)", dry_run(tmp_path, capsys, "optic"))
    assert meanings == [("1", "OpticChiasm"), ("2", "OpticNrv_R"), ("3", "OpticNrv_L")]


def test_nobody_is_on_both_sides_and_no_weights_or_checkpoint_is_misused(tmp_path, capsys):
    for name, patient, seed in (("a", "A", 0), ("b1", "B", 1), ("b2", "B", 0), ("c", "C", 2)):
        scan = Phantom(centred_grid(CENTRE, (2, 112, 112), (1, 0.7, 0.7))).scan(solid(20), seed=seed)
        write_series(tmp_path / name, scan, PatientID=patient)

    def train(output, *options):
        return main(["train", "upscale", "--data", str(tmp_path), "-o", str(tmp_path / output), "--steps=1", *options])

    assert train("first") == train("second") == 0
    rows = read_csv(tmp_path / "second/data/slices/index.csv")
    assert [row["patient"] for row in rows] == ["patient1"] * 3 + ["patient2"]
    assert len({(row["patient"], row["split"]) for row in rows}) == 2

    shutil.rmtree(tmp_path / "b1")
    shutil.rmtree(tmp_path / "first/data")
    assert train("first") == 1
    (tmp_path / "first/upscale-x2.checkpoint").unlink()
    assert train("first", "--start-from", str(tmp_path / "first")) == 1
    assert "already exists" in capsys.readouterr().err


@pytest.mark.parametrize(
    "pattern",
    [
        "p{n}_{when}_ct",
        "p{n}/scan{k}",
        "patient_{n}/202{k}-03-0{n}/image",
        "{when}/case_{n}",
        "sub-0{n}/ses-{k}/sub-0{n}_ses-{k}_ct",
        "imagesTr/LUNG1-00{n}_t{k}_0000",
        "202{k}0101_0522c000{n}",
        "kernel{name}{k}/LIDC-IDRI-010{n}",
        "{name}_{k}",
        "{when}/{name}",
        "{n}/{k}",
    ],
)
def test_one_patients_image_files_stay_on_one_side_of_the_split(tmp_path, pattern):
    scans = list(product(enumerate(("smith", "jones", "lee"), start=1), enumerate(("baseline", "followup"), start=1)))
    patients = {}
    for (n, name), (k, when) in scans:
        path = tmp_path / f"{pattern.format(n=n, name=name, k=k, when=when)}.nrrd"
        path.parent.mkdir(parents=True, exist_ok=True)
        sitk.WriteImage(sitk.Image([2, 2, 2], sitk.sitkInt16), path)
        patients[path] = n
    found = {(patients[subject.source.path], subject.patient) for subject in Survey(tmp_path, lambda _: False).subjects}
    assert len(found) == len(dict(found)) == len(set(dict(found).values())) == 3


def test_an_image_file_is_of_the_patient_whose_id_it_is_named_after(tmp_path, capsys):
    phantom = Phantom(centred_grid(CENTRE, (12, 112, 112), (1, 0.7, 0.7)))
    for number in (1, 2):
        write_series(tmp_path / "export" / "ab"[number - 1], phantom.scan(seed=number), PatientID=f"X-470{number}")
    sitk.WriteImage(phantom.scan().to_sitk(), tmp_path / "x-4702.nii.gz")
    shutil.make_archive(tmp_path / "export", "zip", tmp_path / "export")
    shutil.rmtree(tmp_path / "export")
    assert "2 of 2 scans are usable" in dry_run(tmp_path / "export.zip", capsys, "upscale")
    listing = dry_run(tmp_path, capsys, "upscale")
    assert "export.zip/b: usable\n  the same patient as x-4702.nii.gz" in listing and "of 2 patients" in listing


def test_a_chests_mask_is_placed_by_its_own_geometry(tmp_path):
    phantom = lung(30)
    inside = phantom.mask(solid(8, 6, -5, 4)[0])
    sitk.WriteImage(phantom.scan().to_sitk(), tmp_path / "a.nrrd")
    mask = sitk.DICOMOrient(phantom.grid.to_sitk(inside.astype(np.uint8))[3:, 2:, 1:], "SAR")
    sitk.WriteImage(mask, tmp_path / "a_nodules.nrrd")
    assert np.array_equal(chests._load(tmp_path, "a").nodules, np.argwhere(inside))
    mask.SetOrigin((0, 0, 500))
    sitk.WriteImage(mask, tmp_path / "a_nodules.nrrd")
    with pytest.raises(ctassist.InputError, match="another CT"):
        chests._load(tmp_path, "a")
