"""Training the brainstem's and the cochlea's networks on a site's own contours."""

import re

import numpy as np
import pytest
import SimpleITK as sitk
from scipy import ndimage

import ctassist
from ctassist.cli import main
from ctassist.datasets.site.convert import skull_base_samples
from ctassist.datasets.site.subject import DrawnMask
from ctassist.datasets.skull_base import load_skull_bases
from ctassist.errors import InputError
from ctassist.inference import SHIPPED
from ctassist.io.dicom.rtstruct import write_structure_set
from ctassist.optic.skull_base.model import EAR_JOB, FINDER_JOB, STEM_JOB, load_model
from ctassist.optic.structures import BRAINSTEM
from ctassist.scan import Mask
from ctassist.scan.codes import Terminology
from ctassist.scan.segment import Algorithm, Segment
from ctassist.training.options import TrainingOptions
from ctassist.training.skull_base.recipes import train_skull_base
from support.dicom import write_series
from support.optic import box_mask, small_head

EARS = ("Cochlea_L", "Cochlea_R")


@pytest.fixture(scope="module")
def heads(data):
    """Two real heads, with the shipped networks' contours."""
    scans = [ctassist.read_scan(data / f"optic/{name}_ct.nrrd") for name in ("0522c0001", "0522c0017")]
    return [(scan, ctassist.contour_optic(scan, organs="brainstem,cochleae")) for scan in scans]


def wider(mask):
    voxels = ndimage.binary_dilation(np.pad(mask.voxels, 2), np.ones((1, 3, 3)))
    return Mask.of(voxels, tuple(np.subtract(mask.start, 2)))


def test_fine_tuning_learns_a_sites_wider_cochleae_from_its_structure_sets(heads, tmp_path, capsys):
    root, output = tmp_path / "own", tmp_path / "run"
    for number, (scan, found) in enumerate(heads):
        series = ctassist.read_scan(write_series(root / str(number), scan, PatientID=f"secret{number}"))
        drawn = {"Lt Cochlea": wider(found[EARS[0]].mask), "Cochlea-Rt": wider(found[EARS[1]].mask)}
        drawn |= dict.fromkeys(("Hippocampus_L", "Chiasm", "Brainstem_PRV"), found["Brainstem"].mask)
        segments = [Segment(name, (1, 0, 0), Terminology(), mask, Algorithm.MANUAL) for name, mask in drawn.items()]
        write_structure_set(root / f"{number}.dcm", series, segments, "Theirs")

    command = ["train", "skull-base", "--data", str(root), "-o", str(output), "--steps=100", "--batch=2"]
    assert main([*command, "--dry-run"]) == 0
    listing = capsys.readouterr().out
    assert "Lt Cochlea -> Cochlea_L (0.dcm)" in listing and "-> Brainstem" not in listing
    assert "Hippocampus_L: a hippocampus is drawn on MR" in listing and "Chiasm: `ctassist train optic`" in listing

    assert main([*command, "--minutes=0"]) == main(command) == 0
    card = (output / "skull-base-card.md").read_text(encoding="utf-8")
    for name in EARS:
        shipped, new = map(float, re.search(rf"Dice, {name} \| ([\d.]+) \| ([\d.]+)", card).groups())
        assert new > shipped + 0.1
    for job, is_kept in ((FINDER_JOB, True), (STEM_JOB, True), (EAR_JOB, False)):
        content = (output / f"{job}.safetensors").read_bytes()
        assert (content == (SHIPPED / f"{job}.safetensors").read_bytes()) == is_kept and b"secret" not in content

    capsys.readouterr()
    assert main(["evaluate", "skull-base", str(output), "--data", str(output / "skull-base-data")]) == 0
    assert "of 1 left-out scans" in capsys.readouterr().out
    # The shipped networks draw what the folder has none for.
    found = ctassist.contour_optic(heads[0][0], organs="pathway,cochleae", weights=output)
    assert found["OpticNrv_L"].mask.count and load_model(output)[EAR_JOB].name in found.weights


def test_training_from_scratch_leaves_a_fold_out(heads, tmp_path):
    (tmp_path / "skull_base").mkdir()
    for number, (scan, found) in enumerate(heads):
        sitk.WriteImage(scan.to_sitk(), tmp_path / f"skull_base/p{number}_ct.nrrd")
        sitk.WriteImage(found.to_sitk(), tmp_path / f"skull_base/p{number}_own.nrrd")
    cases = load_skull_bases(tmp_path)
    assert cases[0].contours[BRAINSTEM]["own"].shape_key == heads[0][1]["Brainstem"].mask.shape_key
    folder = train_skull_base(TrainingOptions(tmp_path, tmp_path / "run", fold=cases[0].fold, steps=2, batch=2))
    assert [network.patients for network in load_model(folder).values()] == [{"p1"}] * 3


@pytest.mark.parametrize(
    ("boxes", "kind"),
    [
        ({"Cochlea_L": np.s_[7:9, 30:34, 6:10], "Cochlea_R": np.s_[7:9, 30:34, 50:54]}, "swapped_cochleae"),
        ({"Cochlea_L": np.s_[7:9, 30:34, 6:10], "Brainstem": np.s_[2:14, 30:50, 20:40]}, "swapped_cochleae"),
        ({"Cochlea_L": np.s_[2:14, 30:50, 40:58]}, "odd_organ"),
        ({"Brainstem": np.s_[7:9, 30:34, 28:32]}, "odd_organ"),
    ],
)
def test_contours_that_cannot_be_what_their_names_say_are_refused(boxes, kind):
    with pytest.raises(InputError) as refusal:
        skull_base_samples(small_head(), [DrawnMask(name, box_mask(box)) for name, box in boxes.items()])
    assert refusal.value.kind == kind
