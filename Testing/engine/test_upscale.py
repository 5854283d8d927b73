import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
import torch
from scipy import ndimage

import ctassist
from ctassist import InputError, contour_optic, read_scan, segment_nodule, upscale
from ctassist.datasets.slices import load_slices, load_thin_crops
from ctassist.evaluation.superres import report
from ctassist.evaluation.superres.trials import DECONVOLVED, OURS, reduced, upscaled
from ctassist.metrics import psnr
from ctassist.scan.phantom import ball
from ctassist.scan.scan import Scan
from ctassist.superres import upscale as job
from ctassist.superres.mode import MODES, Mode
from ctassist.superres.running import stages
from ctassist.superres.running.tiles import tiles
from support.scans import CENTRE, lung, offset, solid, stored_as

EVERY_MODE = pytest.mark.parametrize("mode", MODES, ids=lambda mode: mode.job)


def run(scan, mode):
    return upscale(scan, mode.scale, through_plane=mode.through_plane)


def centre_of_mass(scan):
    weights = (scan.hu + 850.0).ravel()
    return scan.grid.to_ras(np.indices(scan.hu.shape).reshape(3, -1) @ weights / weights.sum())


@EVERY_MODE
def test_nothing_shifts(mode):
    rng = np.random.default_rng(mode.scale)
    scan = lung(24, (3, 0.8, 0.8), rng.uniform(-180, 180, 3)).scan(solid(9, *rng.uniform(-1, 1, 3)), noise_hu=0)
    result = run(scan.to_sitk(), mode)
    assert result.grid.shape == tuple(np.multiply(scan.grid.shape, mode.factors))
    for before, after in ((0, 0), (scan.grid.shape, result.grid.shape)):
        corners = [found.grid.to_ras(np.ones(3) * index - 0.5) for found, index in ((scan, before), (result, after))]
        assert corners[0] == pytest.approx(corners[1])
    assert centre_of_mass(result) == pytest.approx(centre_of_mass(scan), abs=0.1)


@EVERY_MODE
def test_uniform_tissue_keeps_its_mean_and_gets_no_pattern(mode):
    for noise_hu in (0, 15):
        scan = lung(20, (2.5, 0.7, 0.7)).scan((ball(CENTRE, 500), 55), noise_hu=noise_hu)
        hu = run(scan, mode).hu
        phases = hu.reshape([n for pair in zip(scan.hu.shape, mode.factors, strict=True) for n in pair])
        assert np.abs(phases.mean((0, 2, 4)) - scan.hu.mean()).max() < (2.5 if mode.scale == 8 else 1)
        assert abs(hu.mean() - scan.hu.mean()) < 0.2
        assert noise_hu or np.abs(hu - 55).max() <= 5


@pytest.mark.parametrize("mode", MODES[:3], ids=lambda mode: mode.job)
def test_tiles_leave_no_seam(mode, monkeypatch):
    scan = lung(40, (13, 0.7, 0.7)).scan(solid(30))
    whole = run(scan, mode).hu
    monkeypatch.setattr(stages, "TILE_PIXELS", 30)
    assert np.abs(run(scan, mode).hu - whole).max() <= 1


@EVERY_MODE
@pytest.mark.parametrize("padding_hu", [-1500, -3024])
def test_padding_does_not_ring_and_metal_keeps_its_value(mode, padding_hu):
    phantom = lung(30, (8, 0.7, 0.7))
    hu = phantom.scan((ball(CENTRE, 500), 40), noise_hu=0).hu
    plain = run(Scan(hu, phantom.grid), mode).hu
    hu[:, :, :9] = padding_hu
    padded = run(Scan(hu, phantom.grid), mode).hu
    assert (padded[:, :, : 9 * mode.factors[2]] == padding_hu).all()
    assert np.array_equal(padded[padded != padding_hu], plain[padded != padding_hu])

    hu[1:3, 20:23, 25:27], hu[1, 5, 30] = 12000, 30000
    result, divided = run(Scan(hu, phantom.grid), mode).hu, np.kron(hu, np.ones(mode.factors, int))
    assert np.array_equal(result[divided > 3071], divided[divided > 3071])
    assert result[divided <= 3071].max() <= 3071


def test_the_network_skips_the_air_round_the_patient_but_not_that_within():
    hu = np.random.default_rng(0).normal(-1000, 15, (1, 200, 200))
    hu[0, 60:140, 50:150] = 40
    hu[0, 70:130, 60:140] = -1000
    hu[0, 180:183, 20:100] = -700
    covered = np.zeros(hu.shape[1:], int)
    for tile in tiles(hu, 32):
        covered[tile] += 1
    assert (covered[60:140, 50:150] == 1).all() and (covered[180:183, 20:100] == 1).all()
    assert covered.mean() < 0.4
    assert tiles(hu[:, :40], 32) == []


@EVERY_MODE
def test_a_scan_of_air_stays_air(mode):
    scan = lung(20, (5, 1, 1)).scan((ball(CENTRE, 500), -1000), noise_hu=0)
    # The watermark changes some voxels by 1 HU.
    assert np.abs(run(scan, mode).hu + 1000).max() <= 1


def test_the_slices_axis_is_found_in_any_storage_order():
    image = lung(24, (3, 0.8, 0.8)).scan(solid(9)).to_sitk()
    for order in ((2, 0, 1), (0, 2, 1)):
        stored = stored_as(image, order, (False, True, False))
        assert sorted(upscale(stored, 2).grid.spacing_mm) == pytest.approx([0.4, 0.4, 3])
        assert sorted(upscale(stored, 2, through_plane=True).grid.spacing_mm) == pytest.approx([0.8, 0.8, 1.5])


@pytest.mark.parametrize("name", ["thin.nrrd", "thin.nii.gz"])
def test_a_result_remembers_that_it_is_upscaled(tmp_path, name):
    twice = upscale(upscale(lung(40, (2.5, 1, 1)).scan(solid(10)), through_plane=True).to_sitk())
    sitk.WriteImage(twice.to_sitk(), tmp_path / name)
    assert read_scan(tmp_path / name).upscaling.acquired_spacing_mm == (2.5, 1, 1)
    assert "upscaled" in segment_nodule(tmp_path / name, offset(1, 0, 0)).doubts
    with pytest.raises(InputError, match="original CT"):
        contour_optic(tmp_path / name)


def test_refusals(monkeypatch):
    scan = lung(20, (10, 1, 1)).scan()
    monkeypatch.setattr(job, "installed_memory", lambda: 1e5)
    for scale, through_plane, cause in [
        (3, False, "must be 2, 4 or 8"),
        (8, True, "2 or 4 between"),
        (2, True, "at least 3 slices"),
        (8, False, "lower scale, or write straight to disk"),
    ]:
        with pytest.raises(InputError, match=cause):
            upscale(scan, scale, through_plane=through_plane)


def test_a_real_slice_reduces_back_to_itself(dicom_cases):
    scan = read_scan(dicom_cases / "compressed" / "uncompressed")
    small = torch.nn.functional.interpolate(
        torch.from_numpy(upscale(scan, 2).hu.astype(np.float32))[None], (512, 512), mode="bicubic", antialias=True
    )
    assert np.abs(small[0].numpy() - scan.hu)[ndimage.minimum_filter(scan.hu, (1, 7, 7)) > -1400].mean() < 2


@pytest.mark.parametrize(("scale", "decibels"), [(2, 6.5), (4, 6.0), (8, 3.5)])
def test_gain_over_bicubic(data, scale, decibels):
    gains = []
    for stack in load_slices(data, "test"):
        small = reduced(stack.hu, Mode(scale))
        bicubic = torch.nn.functional.interpolate(torch.from_numpy(small)[None], scale_factor=scale, mode="bicubic")
        results = upscaled(small, Mode(scale), None), bicubic[0].numpy()
        gains.append(np.subtract(*(psnr(result.clip(-1024, 3071), stack.hu, 4095) for result in results)))
    assert np.mean(gains) >= decibels


@pytest.mark.parametrize("scale", [2, 4])
def test_gain_between_slices(data, scale):
    rows = report.quality_rows("", load_thin_crops(data, "test"), Mode(scale, True), None)
    found = {row[1]: float(row[3]) for row in rows}
    ours, deconvolved = found.pop(OURS), found.pop(DECONVOLVED)
    assert ours - max(found.values()) >= {2: 2.8, 4: 2.45}[scale]
    assert ours - deconvolved >= 0.5


def test_only_the_pipelines_and_their_parts_import_pytorch():
    package = Path(ctassist.__file__).parent / "superres"
    modules = []
    for path in package.rglob("*.py"):
        parts = path.relative_to(package).with_suffix("").parts
        if not {"with_torch", "pipelines", "__init__"} & set(parts):
            modules.append(".".join(["ctassist.superres", *parts]))
    assert "ctassist.superres.running.stages" in modules
    subprocess.run(
        [sys.executable, "-c", f"import sys, {', '.join(modules)}; assert 'torch' not in sys.modules"], check=True
    )
