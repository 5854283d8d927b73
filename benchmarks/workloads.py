"""The scans that are timed, and the work whose memory is measured in a process of its own."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk

import ctassist
from ctassist import Scan
from ctassist.datasets import samples

PATCH_PIXELS = 128


def with_slices(scan: Scan, count: int) -> Scan:
    """The top of a scan, or all of it above repeats of its lowest third."""
    extra, lowest = count - len(scan.hu), len(scan.hu) // 3
    index = np.concatenate([np.arange(max(extra, 0)) % lowest, np.arange(max(-extra, 0), len(scan.hu))])
    grid = replace(scan.grid, shape=(count, *scan.hu.shape[1:]), origin_mm=scan.grid.to_ras(np.array([-extra, 0, 0])))
    return Scan(scan.hu[index], grid)


def level_set_input(scan: Scan) -> sitk.Image:
    z, y, x = np.rint(scan.grid.to_index(np.array(samples.CHEST_CLICK_MM))).astype(int).tolist()
    return sitk.Cast(scan.to_sitk()[x - 32 : x + 32, y - 32 : y + 32, z - 16 : z + 16], sitk.sitkFloat32)


def level_set(image: sitk.Image) -> sitk.Image:
    """100 iterations from a ball of three voxels' radius at the click."""
    seed = sitk.Image(image.GetSize(), sitk.sitkUInt8)
    seed.CopyInformation(image)
    seed[32, 32, 16] = 1
    start = sitk.SignedMaurerDistanceMap(sitk.BinaryDilate(seed, [3, 3, 3]), useImageSpacing=True)
    return sitk.ThresholdSegmentationLevelSet(start, image, -500, 500, 0, 1, 1, 100) < 0


def write_long_series(folder: Path, source: Scan, count: int) -> Path:
    """Patches of a real series, with its real headers."""
    assert source.dicom
    folder.mkdir()
    data = pydicom.dcmread(source.dicom.files[0])
    for k in range(count):
        patch = source.hu[k % len(source.hu), 250 : 250 + PATCH_PIXELS, 250 : 250 + PATCH_PIXELS]
        data.set_pixel_data((patch - data.RescaleIntercept).astype(np.int16), "MONOCHROME2", 16)
        data.ImagePositionPatient, data.InstanceNumber = [0, 0, 2.5 * k], k + 1
        data.save_as(folder / f"{k}.dcm")
    return folder


def nodule(series: Path) -> int:
    """Returns the scan's bytes."""
    return ctassist.segment_nodule(series, samples.CHEST_CLICK_MM).scan.hu.nbytes


def optic(series: Path, slices: int) -> int:
    return ctassist.contour_optic(with_slices(ctassist.read_scan(series), slices)).scan.hu.nbytes


def stream(series: Path, output: Path) -> float:
    """Returns the seconds that it took once the network was loaded."""
    from ctassist.superres.model import warm_up

    warm_up()
    started = time.perf_counter()
    ctassist.upscale_to_disk(series, output)
    return time.perf_counter() - started


def upscale_slice(series: Path) -> int:
    scan = ctassist.read_scan(series)
    ctassist.upscale(with_slices(scan, 2))
    return scan.hu.nbytes
