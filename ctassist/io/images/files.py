"""Image files: the header is checked first, and only then are voxels read."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ctassist.errors import InputError
from ctassist.io.images import metaimage, nifti, nrrd
from ctassist.io.images.header import ImageHeader, same_placement
from ctassist.io.sitk_paths import sitk_path
from ctassist.scan import Grid, require_finite, require_size

if TYPE_CHECKING:
    import SimpleITK as sitk

NRRD = (".nrrd", ".nhdr")
METAIMAGE = (".mha", ".mhd")
NIFTI = (".nii", ".nii.gz")
NIFTI_PAIR = (".hdr", ".img", ".hdr.gz", ".img.gz")
OTHER_VOLUMES = (".tif", ".tiff", ".vtk", ".vti", ".gipl", ".gipl.gz", ".mnc", ".mgh", ".mgz", ".mrc", ".npy", ".npz")
PICTURES = (".png", ".jpg", ".jpeg", ".bmp")


def has_suffix(path: Path, suffixes: tuple[str, ...]) -> bool:
    return path.name.lower().endswith(suffixes)


def read_image_header(path: Path) -> ImageHeader:
    """Reads the header of a NRRD, NIfTI or MetaImage file, and no voxels.

    Raises `InputError`, naming the field, if the geometry is missing or contradicts itself.
    """
    if not path.is_file():
        raise InputError("not_found", path=str(path))
    with refusing_damage(path):
        if has_suffix(path, NIFTI + NIFTI_PAIR):
            return nifti.read_header(path)
        if has_suffix(path, NRRD + METAIMAGE):
            return _text_header(path)
    raise InputError("other_format" if has_suffix(path, OTHER_VOLUMES + PICTURES) else "unreadable", path=str(path))


def read_image(path: Path) -> tuple[np.ndarray, ImageHeader]:
    """Reads an image file. The array has the shape of the header's grid, and a last axis if it has components."""
    header = read_image_header(path)
    with refusing_damage(path):
        if has_suffix(path, NIFTI + NIFTI_PAIR):
            return nifti.read_voxels(header), header
        with _sitk_reader(path) as reader:
            return np.asarray(_ImageBuffer(reader.Execute())), header


def require_itk_reads_as_stated(path: Path) -> None:
    """Refuses an image file that `read_image` refuses for its header, or that ITK reads differently."""
    header = read_image_header(path)
    with refusing_damage(path), _sitk_reader(path) as reader:
        if not same_placement(header.grid, Grid.of(reader)):
            raise InputError("loaded_misplaced", path=str(path))
        if not has_suffix(path, NIFTI + NIFTI_PAIR):
            return
        twin = path.with_suffix("")
        has_twin = has_suffix(twin, NIFTI) and twin.is_file()
        if header.dtype.kind != "f" and not has_twin and nifti.has_expected_length(header):
            return
    # ITK hides a NIfTI file's NaN and truncation, and only the voxels show them.
    voxels, _ = read_image(path)
    require_finite(voxels)
    if has_twin and not np.array_equal(read_image(twin)[0], voxels):
        raise InputError("loaded_twin", path=str(twin))


def _text_header(path: Path) -> ImageHeader:
    import SimpleITK as sitk

    # SimpleITK's MetaImage parser never returns from some damaged headers, so ours comes first.
    grid = metaimage.read_grid(path) if has_suffix(path, METAIMAGE) else None
    with _sitk_reader(path) as reader:
        shape = reader.GetSize()[::-1]
        require_size(shape)
        if len(shape) != 3:
            raise InputError("not_a_volume")
        return ImageHeader(
            path=path,
            grid=grid or nrrd.read_grid(path, shape),
            dtype=sitk.GetArrayFromImage(sitk.Image([1, 1, 1], reader.GetPixelID())).dtype,
            components=reader.GetNumberOfComponents(),
            fields={key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys() if key.isascii()},
        )


@contextmanager
def _sitk_reader(path: Path) -> Iterator["sitk.ImageFileReader"]:
    """Yields a reader that has read the header."""
    import SimpleITK as sitk

    reader = sitk.ImageFileReader()
    if has_suffix(path, NRRD + METAIMAGE):
        reader.SetImageIO("NrrdImageIO" if has_suffix(path, NRRD) else "MetaImageIO")
    with sitk_path(path) as name:
        reader.SetFileName(name)
        reader.ReadImageInformation()
        yield reader


@contextmanager
def refusing_damage(path: Path) -> Iterator[None]:
    """Turns a library's error into a refusal. Its text is dropped, since it can quote the header."""
    try:
        yield
    except InputError:
        raise
    except PermissionError:
        raise InputError("no_access", path=str(path)) from None
    except (RuntimeError, ValueError, OverflowError, EOFError, OSError, zlib.error) as error:
        if "Failed to allocate memory" in str(error):
            raise MemoryError from None
        raise InputError("unreadable", path=str(path)) from None


class _ImageBuffer:
    """Lends an image's voxels to numpy and keeps the image alive, so that a large scan is not held twice."""

    def __init__(self, image: "sitk.Image") -> None:
        import SimpleITK as sitk

        view = sitk.GetArrayViewFromImage(image)
        self._image = image
        self.__array_interface__ = view.__array_interface__ | {"data": (view.ctypes.data, False)}
