"""A CT with two nodules, and the commands that make and change its results folder."""

from ctassist.cli import main
from support.dicom import write_series
from support.scans import CENTRE, lung, solid


def text(point):
    return ",".join(map(str, point))


def files(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def two_nodules(seed=0):
    return lung(44, (2, 0.8, 0.8)).scan(solid(9), solid(6, 14, 0, 0), seed=seed)


def click_first_nodule(scan, ct, out):
    """Writes the scan as a series in `ct`, and its results in `out`."""
    write_series(ct, scan, PatientID="P1")
    assert main(["nodule", str(ct), "--click", text(CENTRE), "-o", str(out)]) == 0


def report(*options):
    return main(["report", "ct", "out", *options])
