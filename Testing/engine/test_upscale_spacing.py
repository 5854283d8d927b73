"""Asking for a spacing: the geometry, the slice profile, crops, streamed files, and doing no harm."""

import gzip
import tracemalloc
from dataclasses import replace

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
import torch

import ctassist
from ctassist import InputError, Scan, read_scan, upscale, upscale_to_disk
from ctassist.cli import main
from ctassist.datasets.slices import load_slices, load_thin_crops
from ctassist.evaluation.superres import dips, harm, realistic
from ctassist.inference import SHIPPED
from ctassist.io.images.streamed import open_image
from ctassist.io.read import open_dicom
from ctassist.networks.lean_feedback import LeanFeedbackNet
from ctassist.scan.phantom import Phantom, ball, centred_grid
from ctassist.superres.mode import Mode
from ctassist.superres.running import stages
from ctassist.superres.running.tiles import lean_reach
from ctassist.superres.with_torch import finer, presets
from ctassist.superres.with_torch.finishing import without_dips_beside_bone
from support.dicom import sheared, write_series
from support.scans import CENTRE, lung, offset, solid
from support.stored import unpack

BOTH = {"slice_mm": 1.1, "pixel_mm": 0.5}


@pytest.fixture(scope="module")
def scan():
    return lung(24, (3, 0.8, 0.8), (10, 0, 25)).scan(solid(9))


def centre_of_mass(scan):
    weights = (scan.hu + 850.0).ravel()
    return scan.grid.to_ras(np.indices(scan.hu.shape).reshape(3, -1) @ weights / weights.sum())


def refusal(function, *arguments, **options):
    with pytest.raises(InputError) as caught:
        function(*arguments, **options)
    return caught.value.kind


@pytest.mark.parametrize("seed", range(6))
def test_any_spacing_is_met_exactly_and_nothing_shifts(seed):
    rng = np.random.default_rng(seed)
    scan = lung(26, (3, 0.8, 0.8), rng.uniform(-180, 180, 3)).scan(solid(9, *rng.uniform(-1, 1, 3)), noise_hu=0)
    slice_mm, pixel_mm = 3 / rng.uniform(1.05, 8), 0.8 / rng.uniform(1.05, 3)
    options = [{"slice_mm": slice_mm}, {"pixel_mm": pixel_mm}, {"slice_mm": slice_mm, "pixel_mm": pixel_mm}][seed % 3]
    result = upscale(scan, **options)
    wanted_mm = np.array([options.get("slice_mm", 3), *[options.get("pixel_mm", 0.8)] * 2])
    assert result.grid.spacing_mm == pytest.approx(wanted_mm)
    lost_mm = scan.grid.spacing_mm * scan.grid.shape - wanted_mm * result.grid.shape
    assert ((lost_mm > -0.03 * wanted_mm) & (lost_mm < wanted_mm)).all()
    middles = [each.grid.to_ras(np.subtract(each.grid.shape, 1) / 2) for each in (scan, result)]
    assert middles[0] == pytest.approx(middles[1])
    assert centre_of_mass(result) == pytest.approx(centre_of_mass(scan), abs=0.1)


def test_isotropic_follows_the_pixels_and_a_fine_axis_is_kept(scan):
    assert upscale(scan, isotropic=True).grid.spacing_mm == pytest.approx([0.8] * 3)
    assert upscale(scan, isotropic=True, pixel_mm=0.6).grid.spacing_mm == pytest.approx([0.6] * 3)
    assert np.array_equal(upscale(scan, slice_mm=1, pixel_mm=1).hu, upscale(scan, slice_mm=1).hu)
    assert np.array_equal(upscale(scan, slice_mm=1.5).hu, upscale(scan, 2, through_plane=True).hu)


def test_isotropic_goes_as_far_as_it_can_and_says_so(tmp_path, capsys):
    for slice_mm, expected_mm in ((5, 0.625), (4, 0.5)):
        sitk.WriteImage(lung(20, (slice_mm, 0.5, 0.5)).scan().to_sitk(), tmp_path / "ct.nrrd")
        assert (
            main(["upscale", str(tmp_path / "ct.nrrd"), "--isotropic", "-o", str(tmp_path / f"{slice_mm}.nrrd")]) == 0
        )
        assert read_scan(tmp_path / f"{slice_mm}.nrrd").grid.spacing_mm == pytest.approx([expected_mm, 0.5, 0.5])
        assert ("not quite isotropic" in capsys.readouterr().out) == (slice_mm == 5)


def test_without_options_the_network_for_native_scans_halves_the_pixels(scan, tmp_path):
    expected = upscale(scan, pixel_mm=0.4).hu
    assert np.array_equal(upscale(scan).hu, expected)
    assert np.abs(upscale(scan, 2).hu - expected).max() > 10
    write_series(tmp_path / "cohort/ct", scan)
    ctassist.run_batch("upscale", tmp_path / "cohort", tmp_path / "out")
    (written,) = (tmp_path / "out/cases").glob("*/upscaled.nrrd")
    assert np.abs(read_scan(written).hu - expected).max() <= 1


def test_without_options_a_users_weights_for_x2_still_serve(scan):
    assert np.array_equal(upscale(scan, weights=SHIPPED / "upscale-x2.safetensors").hu, upscale(scan, 2).hu)


@pytest.mark.parametrize(
    ("options", "kind"),
    [
        *(({"slice_mm": value}, "bad_spacing") for value in (0, -1, np.nan, np.inf, "1", True)),
        *(({"slice_mm": 1, "thickness_mm": value}, "bad_thickness") for value in (0, 0.01, 25, np.nan)),
        ({"slice_mm": 0.3}, "too_fine"),
        ({"pixel_mm": 1e-300}, "too_fine"),
        ({"slice_mm": 3}, "fine_already"),
        ({"slice_mm": 1, "scale": 2}, "scale_and_spacing"),
        ({"pixel_mm": 0.4, "through_plane": True}, "scale_and_spacing"),
        ({"slice_mm": 1, "isotropic": True}, "isotropic_and_slices"),
        ({"crop": [(0, 0, 0)]}, "bad_crop"),
        ({"crop": "all"}, "bad_crop"),
        ({"crop": [(900, 0, 0), (950, 10, 10)]}, "empty_region"),
    ],
)
def test_refusals(scan, options, kind):
    assert refusal(upscale, scan, **options) == kind


def test_tiles_leave_no_seam(monkeypatch):
    scan = lung(98, (30, 0.7, 0.7)).scan(solid(40))
    whole = [upscale(scan, **options).hu for options in ({"slice_mm": 15}, {"pixel_mm": 0.35})]
    monkeypatch.setattr(stages, "TILE_PIXELS", 31)
    assert np.abs(upscale(scan, slice_mm=15).hu - whole[0]).max() <= 1
    assert np.abs(upscale(scan, pixel_mm=0.35).hu - whole[1]).max() <= 1


@pytest.mark.parametrize("iterations", [(1, 1), (1, 2), (2, 1)])
def test_the_network_sees_as_far_as_its_stated_reach(iterations):
    torch.manual_seed(0)
    config = replace(presets.PIXELS, iterations=iterations)
    network, furthest = LeanFeedbackNet(config), 0
    torch.nn.init.normal_(network.to_image.weight)
    for column in range(48, 52):
        image = (100 * torch.randn(1, 1, 4, 100)).requires_grad_()
        finer.added_detail(network, image)[..., 2 * column : 2 * column + 2].sum().backward()
        furthest = max(furthest, (image.grad.abs().sum((0, 1, 2)).nonzero() - column).abs().max())
    assert lean_reach(vars(config)) - 4 <= furthest <= lean_reach(vars(config))


@pytest.mark.parametrize("blur", [0.03, 0.25], ids=["square slices", "rounded slices"])
def test_no_dark_line_lies_under_the_skull(blur):
    thick = dips.skull(blur)
    depths = dips.dips_hu(thick.hu, upscale(thick, slice_mm=1).hu)
    assert len(depths) > 10_000 and np.percentile(depths, 99) < 5


def test_lifting_dips_keeps_each_thick_voxels_mean_and_spares_the_lung():
    thick = torch.tensor([[35.0, 35, 35, 300, 1400, 1400, 1400], [-850, -850, -850, -600, 1400, 1400, 1400]])
    thin = torch.tensor([[-65.0, 35, 930], [-950, -850, 0]])
    lifted = without_dips_beside_bone(thin[..., None, None], thick[..., None, None])[..., 0, 0]
    assert lifted.numpy() == pytest.approx(np.array([[35, 35, 830], [-950, -850, 0]]), abs=0.5)


def test_padding_does_not_ring_and_metal_keeps_its_value():
    phantom = lung(30, (8, 0.7, 0.7))
    hu = phantom.scan((ball(CENTRE, 500), 40), noise_hu=0).hu
    hu[:, :, :9] = -3024
    result = upscale(Scan(hu, phantom.grid), slice_mm=3, pixel_mm=0.3).hu
    assert set(np.unique(result[1:-1])) == {-3024, 40}
    assert (result == -3024).mean() == pytest.approx((hu == -3024).mean(), abs=0.01)
    hu[2, 20:23, 25:27] = 12000
    result = upscale(Scan(hu, phantom.grid), slice_mm=3, pixel_mm=0.3).hu
    assert set(result[result > 3071]) == {12000}


def test_the_header_gives_the_thickness_on_every_path(scan, tmp_path):
    series = write_series(tmp_path / "ct", scan, SliceThickness=6)
    # The same voxels without the header, at the positions as DICOM has rounded them.
    scan = Scan(scan.hu, read_scan(series).grid)
    told = upscale(scan, slice_mm=1, thickness_mm=6).hu
    assert np.abs(told - upscale(scan, slice_mm=1).hu).max() > 20
    upscale_to_disk(series, tmp_path / "out", slice_mm=1)
    for result in (upscale(series, slice_mm=1), upscale(read_scan(series), slice_mm=1), read_scan(tmp_path / "out")):
        assert np.abs(result.hu - told).max() <= 1


def test_a_series_at_any_ratio_is_valid_and_names_its_sources(scan, tmp_path, validator):
    series = write_series(tmp_path / "ct", scan)
    assert main(["upscale", str(series), "--slice-mm=1.1", "--pixel-mm=0.5", "-o", str(tmp_path / "out")]) == 0
    found, expected = read_scan(tmp_path / "out"), upscale(scan, **BOTH)
    assert np.abs(found.hu - expected.hu).max() <= 1
    assert found.grid.origin_mm == pytest.approx(expected.grid.origin_mm, abs=1e-3)
    assert found.grid.steps_mm == pytest.approx(expected.grid.steps_mm, abs=1e-3)
    last, source = (pydicom.dcmread(open_dicom(folder).files[-1]) for folder in (tmp_path / "out", series))
    assert last.SliceThickness == pytest.approx(1.1)
    assert last.SourceImageSequence[-1].ReferencedSOPInstanceUID == source.SOPInstanceUID
    assert "upscale-slices" in last.DerivationDescription and "upscale-pixels" in last.DerivationDescription
    assert validator(last.filename) == set()


@pytest.mark.parametrize("tilted", [False, True])
def test_a_crop_holds_the_voxels_of_its_box(tmp_path, tilted):
    grid = lung(40, (2, 0.8, 0.8)).grid
    series = write_series(tmp_path / "ct", Phantom(sheared(grid, CENTRE) if tilted else grid).scan(solid(9, 5, -4, 3)))
    low, high = offset(-3, -12, -5), offset(13, 4, 11)
    corners = ":".join(",".join(map(str, corner)) for corner in (high, low))
    assert main(["upscale", str(series), "--slice-mm=1", f"--crop={corners}", "-o", str(tmp_path / "out.nrrd")]) == 0
    for result in (read_scan(tmp_path / "out.nrrd"), upscale(series, slice_mm=1, crop=(low, high))):
        assert result.hu.size * result.grid.voxel_mm3 == pytest.approx(16**3, rel=1.5 if tilted else 0.2)
        inside = np.argwhere(result.hu > -400)
        assert result.grid.to_ras(inside.mean(0)) == pytest.approx(offset(5, -4, 3), abs=0.4)


@pytest.mark.parametrize("name", ["raw.nrrd", "packed.nrrd", "ct.nii", "ct.nii.gz", "ct.mha", "ct.nhdr"])
def test_an_image_file_gives_the_same_streamed_as_whole(scan, tmp_path, name):
    sitk.WriteImage(scan.to_sitk(), tmp_path / name, useCompression=name == "packed.nrrd")
    assert open_image(tmp_path / name) is not None
    upscale_to_disk(tmp_path / name, tmp_path / "out.nrrd", **BOTH)
    assert np.abs(read_scan(tmp_path / "out.nrrd").hu - upscale(tmp_path / name, **BOTH).hu).max() == 0


def test_a_streamed_file_is_read_in_its_byte_order_and_refused_if_cut(scan, tmp_path):
    sitk.WriteImage(scan.to_sitk(), tmp_path / "ct.nrrd")
    header = (tmp_path / "ct.nrrd").read_bytes().partition(b"\n\n")[0] + b"\n\n"
    (tmp_path / "big.nrrd").write_bytes(header.replace(b"little", b"big") + scan.hu.astype(">i2").tobytes())
    slices = open_image(tmp_path / "big.nrrd")
    assert all(np.array_equal(slices.read(k), scan.hu[k]) for k in (5, 5, 2, 7))
    voxels = scan.hu.tobytes()
    for content in (header + voxels[:-10], header.replace(b"raw", b"gzip") + gzip.compress(voxels)[:-40]):
        (tmp_path / "cut.nrrd").write_bytes(content)
        assert refusal(upscale_to_disk, tmp_path / "cut.nrrd", tmp_path / "out.nrrd") == "unreadable"


def test_memory_does_not_grow_with_an_image_files_slices(tmp_path):
    peaks = []
    for count in (10, 10, 50):
        image = Phantom(centred_grid(CENTRE, (count, 96, 96), (2, 1, 1))).scan().to_sitk()
        sitk.WriteImage(image, tmp_path / "ct.nii.gz")
        tracemalloc.start()
        upscale_to_disk(tmp_path / "ct.nii.gz", tmp_path / f"{len(peaks)}.nrrd", slice_mm=1.5)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 40 * 96 * 96 * 2 / 2


def test_a_batch_takes_a_spacing(scan, tmp_path):
    write_series(tmp_path / "cohort/thick", scan)
    write_series(tmp_path / "cohort/thin", lung(12, (0.8, 0.8, 0.8)).scan())
    result = ctassist.run_batch("upscale", tmp_path / "cohort", tmp_path / "out", slice_mm=1, keep_folder_names=True)
    assert ["fine already" in outcome.message for outcome in result.outcomes] == [False, True]
    assert read_scan(tmp_path / "out/cases/thick/upscaled.nrrd").grid.spacing_mm == pytest.approx([1, 0.8, 0.8])


def test_a_batch_takes_the_thickness_of_image_files(scan, tmp_path):
    (tmp_path / "cohort").mkdir()
    sitk.WriteImage(scan.to_sitk(), tmp_path / "cohort/ct.nrrd")
    ctassist.run_batch("upscale", tmp_path / "cohort", tmp_path / "out", slice_mm=1, thickness_mm=6)
    (written,) = (tmp_path / "out/cases").glob("*/upscaled.nrrd")
    assert np.abs(read_scan(written).hu - upscale(scan, slice_mm=1, thickness_mm=6).hu).max() <= 1


def test_weights_replace_only_the_network_that_they_were_trained_as(scan, tmp_path):
    earlier, pixels = unpack("weights-0.2.0.zip", tmp_path), SHIPPED / "upscale-pixels.safetensors"
    assert np.array_equal(upscale(scan, **BOTH, weights=pixels).hu, upscale(scan, **BOTH).hu)
    for options in (
        {"slice_mm": 1, "weights": pixels},
        {"scale": 2, "weights": pixels},
        {"slice_mm": 1.5, "weights": earlier / "upscale-z2.safetensors"},
        {"scale": 4, "through_plane": True, "weights": earlier / "upscale-z2.safetensors"},
        {"pixel_mm": 0.4, "weights": earlier / "upscale-x2.safetensors"},
    ):
        assert refusal(upscale, scan, **options) == "bad_weights"


@pytest.mark.parametrize(("mode", "by_spacing"), [(Mode(4), False), (Mode(8), False), (Mode(4), True)])
def test_uniform_tissue_gets_no_ripple_up_to_the_images_edge(mode, by_spacing):
    assert harm.ripples(mode, None, by_spacing)[0] <= (0 if by_spacing else 5)


def test_native_scans_get_no_more_noise_than_lanczos_gives(data):
    figures = dict(zip(harm.HEADER, harm.row(load_slices(data, "val")[:4], Mode(2), None, True), strict=True))
    assert float(figures["In the worst file"]) <= 1
    assert float(figures["Largest shift, HU"]) < 1


def test_gain_through_kernels_left_out_of_training(data, monkeypatch):
    monkeypatch.setattr(realistic, "KERNELS", {"Hann": realistic.KERNELS["Hann"]})
    assert all(float(row[3]) >= 2 for row in realistic.kernel_rows(load_slices(data, "val")[:2], None))


def test_knowing_the_thickness_helps(data, monkeypatch):
    monkeypatch.setattr(realistic, "PROFILES", [(2.5, 2.0)])
    ((*_, told, untold),) = realistic.profile_rows(load_thin_crops(data, "val")[:10], None)
    assert float(told) >= float(untold) + 0.5
