"""An MR is read from all that a CT is, without the checks of Hounsfield units."""

import numpy as np
import pytest
import SimpleITK as sitk
from pydicom.uid import EnhancedMRImageStorage, MRImageStorage
from scipy.spatial.transform import Rotation

from ctassist import InputError, read_scan
from ctassist.optic.mr.read import read_mr
from ctassist.optic.mr.volume import averaged
from ctassist.scan import Grid, Scan
from support.dicom import ct_images, sheared, write_enhanced, write_images, write_series
from support.optic import small_head

SAGITTAL = Rotation.from_euler("xz", (12, -7), degrees=True).apply([[-1.2, 0, 0], [0, 0, -1], [0, -1, 0]])


@pytest.fixture
def mr():
    signal = np.random.default_rng(0).integers(0, 900, (12, 20, 24)).astype(np.int16)
    return Scan(signal, Grid(signal.shape, np.array([10.0, 40, 30]), SAGITTAL))


def write_mr(folder, mr, **attributes):
    images = ct_images(Scan(mr.hu - 1024, mr.grid), Modality="MR", SOPClassUID=MRImageStorage, **attributes)
    for image in images:
        del image.RescaleSlope, image.RescaleIntercept
    return write_images(folder, images)


def assert_same(found, mr):
    voxels = np.argwhere(np.ones(mr.grid.shape))
    indices = found.grid.to_index(mr.grid.to_ras(voxels))
    assert indices == pytest.approx(np.rint(indices), abs=0.01)
    assert (found.hu[tuple(np.rint(indices).astype(int).T)] == mr.hu.ravel()).all()


def test_every_kind_of_source_gives_the_same_mr(tmp_path, mr):
    folder = write_mr(tmp_path / "series", mr)
    enhanced = write_enhanced(tmp_path / "one.dcm", mr, range(12), Modality="MR", SOPClassUID=EnhancedMRImageStorage)
    files = [tmp_path / name for name in ("t1.nii.gz", "t1.nrrd")]
    for file in files:
        sitk.WriteImage(mr.to_sitk(), file)
    for source in (folder, min(folder.iterdir()), enhanced, *files, mr.to_sitk(), mr):
        assert_same(read_mr(source), mr)


def test_a_folder_of_a_ct_and_an_mr_gives_each_to_its_reader(tmp_path, mr):
    write_mr(tmp_path, mr, SeriesNumber=5)
    write_series(tmp_path, small_head())
    assert_same(read_mr(tmp_path), mr)
    assert_same(read_scan(tmp_path), small_head())


def test_of_several_series_one_must_be_chosen(tmp_path, mr):
    write_mr(tmp_path, mr, SeriesNumber=5)
    write_mr(tmp_path, Scan(mr.hu[::-1], mr.grid), SeriesNumber=6)
    with pytest.raises(InputError, match=r"Choose one of the MR series .*5: 12 images"):
        read_mr(tmp_path)
    assert_same(read_mr(tmp_path, 5), mr)


def test_a_ct_is_refused_in_every_form(tmp_path):
    ct = small_head()
    windowed = Scan(ct.hu.clip(-160, 240), ct.grid)
    for source in (write_series(tmp_path, ct), ct.to_sitk(), ct, windowed):
        with pytest.raises(InputError, match="That is a CT"):
            read_mr(source)


@pytest.mark.parametrize("scale", [lambda x: x / 900, lambda x: (x - x.mean()) / x.std(), lambda x: x * 4000.0])
def test_any_scale_of_signal_is_taken(mr, scale):
    assert read_mr(Scan(scale(mr.hu), mr.grid)).hu.shape == mr.hu.shape


def test_a_sheared_mr_gets_no_rim_of_air(mr):
    assert read_mr(Scan(mr.hu, sheared(mr.grid, mr.grid.origin_mm)).to_sitk()).hu.min() == 0


@pytest.mark.parametrize("seed", range(5))
def test_averaging_voxels_moves_nothing(seed):
    rng = np.random.default_rng(seed)
    grid = Grid(tuple(rng.integers(9, 30, 3)), rng.normal(0, 50, 3), SAGITTAL * rng.uniform(0.4, 3, (3, 1)))

    def ramp(grid):
        return grid.to_ras(np.moveaxis(np.indices(grid.shape), 0, -1)) @ (1, 2, 3)

    coarse = averaged(ramp(grid), grid, 4)
    assert coarse.values.size < np.prod(grid.shape)
    assert coarse.values == pytest.approx(ramp(coarse.grid), abs=1e-3)
