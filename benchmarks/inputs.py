"""The scans that are timed: real ones from the data folder, and longer ones made from those."""

import json
import tarfile
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np
import pydicom
import SimpleITK as sitk
from pydicom.uid import generate_uid
from scipy import ndimage

import ctassist
from ctassist import Scan
from ctassist.datasets import samples
from ctassist.datasets.crops import Crop, load_crops
from ctassist.evaluation.nodule import clicks
from ctassist.evaluation.nodule.large_lesions import outside_lesions

Point = list[float]
NODULE_RADIUS_MM = 4.0
LUNG_HU = (-930, -700)
CHIASM_LABEL, FREESURFER_CHIASM = 3, 85


class Inputs:
    def __init__(self, data: Path, folder: Path) -> None:
        self.data, self.folder = data, folder

    @cached_property
    def chest_series(self) -> Path:
        return self._unpack(samples.CHEST_ARCHIVE, "chest")

    @cached_property
    def head_series(self) -> Path:
        return self._unpack(samples.HEAD_ARCHIVE, "head")

    @cached_property
    def chest(self) -> Scan:
        return ctassist.read_scan(self.chest_series)

    def _unpack(self, archive: str, name: str) -> Path:
        """Returns the folder that holds the images."""
        with tarfile.open(self.data / archive) as file:
            file.extractall(self.folder / name, filter="data")
        slices = ctassist.read_scan(self.folder / name).dicom
        assert slices
        return slices.files[0].parent

    def outside_nodule(self) -> tuple[Path, Point]:
        """Returns a scan from another hospital than the training data's, and the deepest point of its nodule."""
        mask = sitk.ReadImage(self.data / "outside" / "R01-001_mask.nrrd")
        depth = ndimage.distance_transform_edt(sitk.GetArrayFromImage(mask), mask.GetSpacing()[::-1])
        index = [int(each) for each in np.unravel_index(depth.argmax(), depth.shape)]
        left, posterior, superior = mask.TransformIndexToPhysicalPoint(index[::-1])
        return self.data / "outside" / "R01-001_ct.nrrd", [-left, -posterior, superior]

    def t1_at_head(self) -> Path:
        """Writes another person's T1, moved so that its chiasm lies at the head's. It serves only for timing."""
        t1 = sitk.ReadImage(self.data / "mr" / "mne_t1.nrrd")
        own = _middle_mm(self.data / "mr" / "mne_labels.nrrd", FREESURFER_CHIASM)
        heads = _middle_mm(self.data / "optic" / "0522c0002_labels.nrrd", CHIASM_LABEL)
        t1.SetOrigin((t1.GetOrigin() + heads - own).tolist())
        sitk.WriteImage(t1, self.folder / "t1.nrrd")
        return self.folder / "t1.nrrd"

    def test_nodules(self, count: int | None) -> list[Crop]:
        """Returns the test nodules, or a seeded sample of them."""
        crops = load_crops(self.data, "test")
        return [crops[index] for index in sorted(np.random.default_rng(0).permutation(len(crops))[:count])]

    def lesions(self, count: int | None) -> list[tuple[Path, Point]]:
        """Writes the test nodules and the other hospitals' lesions. Each has the click that scores its accuracy."""
        clicked = [(crop.scan, clicks.inside(crop, 0)) for crop in self.test_nodules(count)]
        clicked += [(each.scan, each.deepest_voxel) for each in islice(outside_lesions(self.data / "outside"), count)]
        lesions = []
        for number, (scan, voxel) in enumerate(clicked):
            path = self.folder / f"lesion-{number}.nrrd"
            sitk.WriteImage(scan.to_sitk(), path)
            lesions.append((path, scan.grid.to_ras(voxel).tolist()))
        return lesions

    def slab(self, scan: Scan, name: str, count: int, pixels: slice = slice(None)) -> Path:
        """Writes a scan's middle slices."""
        first = (len(scan.hu) - count) // 2
        sitk.WriteImage(scan.to_sitk()[pixels, pixels, first : first + count], self.folder / f"{name}.nrrd")
        return self.folder / f"{name}.nrrd"

    def chest_in_slices(self, slices: int) -> Path:
        """Writes the chest as DICOM, interpolated to that many slices."""
        hu, sources = self.chest.hu, np.linspace(0, len(self.chest.hu) - 1, slices)
        finer = np.empty((slices, *hu.shape[1:]), np.int16)
        for section, source in zip(finer, sources, strict=True):
            below = min(int(source), len(hu) - 2)
            section[:] = hu[below] + (source - below) * (hu[below + 1] - hu[below])
        return self._write_series(f"chest-{slices}", finer, self.chest.grid.spacing_mm[0] * sources[1])

    def chest_with_nodules(self, count: int, slices: int) -> tuple[Path, list[Point]]:
        """Writes the chest as DICOM, in that many slices, with balls in its lungs. Returns their centres too."""
        grid, sources = self.chest.grid, np.linspace(0, len(self.chest.hu) - 1, slices)
        hu = self.chest.hu[np.rint(sources).astype(int)]
        spacing_mm = grid.spacing_mm * (sources[1], 1, 1)
        reach = np.ceil(NODULE_RADIUS_MM / spacing_mm).astype(int)
        offsets_mm = (np.moveaxis(np.indices(2 * reach + 1), 0, -1) - reach) * spacing_mm
        ball = np.linalg.norm(offsets_mm, axis=-1) <= NODULE_RADIUS_MM
        centres_mm = []
        for z, y, x in self._places_in_lung(count):
            centre = np.array([round(z / sources[1]), y, x])
            hu[tuple(map(slice, centre - reach, centre + reach + 1))][ball] = 30
            centres_mm.append(grid.to_ras(centre * (sources[1], 1, 1)).tolist())
        return self._write_series(f"chest-{count}-{slices}", hu, spacing_mm[0]), centres_mm

    def _places_in_lung(self, count: int) -> np.ndarray:
        """Picks voxels in lung, from a lattice about 20 mm wide."""
        step = np.array([8, 28, 28])
        around = ndimage.uniform_filter(self.chest.hu[:, ::2, ::2], (5, 9, 9), np.float32)
        lattice = around[:: step[0], :: step[1] // 2, :: step[2] // 2]
        places = np.argwhere((lattice > LUNG_HU[0]) & (lattice < LUNG_HU[1])) * step
        within_ribs = (np.abs(places - (68, 270, 256)) < (52, 120, 190)).all(1)
        return np.random.default_rng(0).choice(places[within_ribs], count, replace=False)

    def long_series(self, slices: int) -> Path:
        """Writes a series of small patches of the chest."""
        patches = self.chest.hu[np.arange(slices) % len(self.chest.hu), 280:344, 280:344]
        return self._write_series(f"patches-{slices}", patches, self.chest.grid.spacing_mm[0])

    def _write_series(self, name: str, hu: np.ndarray, spacing_mm: float) -> Path:
        """Gives the slices the headers of the chest's lowest."""
        assert self.chest.dicom
        folder, image = self.folder / name, pydicom.dcmread(self.chest.dicom.files[0])
        folder.mkdir(exist_ok=True)
        left, posterior, lowest = map(float, image.ImagePositionPatient)
        image.SeriesInstanceUID, image.SliceThickness = generate_uid(), round(spacing_mm, 4)
        for index, pixels in enumerate(hu):
            image.set_pixel_data(pixels - np.int16(image.RescaleIntercept), "MONOCHROME2", 16)
            image.ImagePositionPatient = [left, posterior, round(lowest + index * spacing_mm, 4)]
            image.InstanceNumber = index + 1
            image.save_as(folder / f"{index}.dcm")
        return folder

    def cohort(self, cases: int) -> Path:
        """Writes that many small scans into one folder, each with a file of clicks."""
        folder, scan = self.folder / f"cohort-{cases}", self.slab(self.chest, "patch", 4, slice(280, 296)).read_bytes()
        folder.mkdir(exist_ok=True)
        markups = {"type": "Fiducial", "coordinateSystem": "RAS", "controlPoints": [{"position": [0, 0, 0]}]}
        for number in range(cases):
            (folder / f"p{number}.nrrd").write_bytes(scan)
            (folder / f"p{number}.mrk.json").write_text(json.dumps({"markups": [markups]}), encoding="utf-8")
        return folder


def _middle_mm(label_map: Path, label: int) -> np.ndarray:
    """In LPS."""
    labels = sitk.ReadImage(label_map)
    index = np.argwhere(sitk.GetArrayViewFromImage(labels) == label).mean(0)
    return np.array(labels.TransformContinuousIndexToPhysicalPoint(index[::-1].tolist()))
