"""`python -m benchmarks.listen`: sends series in a row to `ctassist listen optic`, and to DCMTK's storescp.

It needs Linux, and Debian's dcmtk and iproute2.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil  # type: ignore[import-untyped]
import pydicom
from pydicom.uid import generate_uid

from benchmarks.private_network import HOST, PrivateNetwork, private_network
from ctassist.batch import Worklist
from ctassist.cli.options import positive_int
from ctassist.evaluation.markdown import table
from ctassist.io.dicom.objects import item
from ctassist.optic.phantom import head
from ctassist.scan.grid import ras_to_lps
from ctassist.scan.hounsfield import AIR_HU

OURS, USUAL, TUNED = 11112, 11113, 11114
SIDE = 512
WARM_UP = 5
SERIES_S = 300


def write_series(folder: Path, hu: np.ndarray, template: pydicom.Dataset, positions_mm: np.ndarray) -> None:
    template.StudyInstanceUID, template.SeriesInstanceUID = generate_uid(), generate_uid()
    for index, position_mm in enumerate(positions_mm):
        template.ImagePositionPatient, template.InstanceNumber = position_mm.round(3).tolist(), index + 1
        template.set_pixel_data(hu[index], "MONOCHROME2", 16)
        template.save_as(folder / f"{index}.dcm", enforce_file_format=True)


def seconds_to_send(network: PrivateNetwork, folder: Path, port: int, **environment: str) -> float:
    os.sync()  # Or one receiver would wait for the disk to take the other's files.
    started = time.perf_counter()
    if network.run("storescu", "-aec", "CTASSIST", "+sd", HOST, port, folder, env=os.environ | environment):
        raise RuntimeError(f"The receiver on port {port} did not take the series.")
    return time.perf_counter() - started


def wait_for_case(output: Path, count: int) -> None:
    deadline = time.monotonic() + SERIES_S
    while f"case-{count:04},done" not in (output / "results.csv").read_text(encoding="utf-8"):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Series {count} did not become a case.")
        time.sleep(0.1)


def measure(folder: Path, count: int) -> list[tuple[str, ...]]:
    """The senders take turns at each series. Every other one is sent with Nagle's algorithm off at both ends."""
    scan, output, sent, theirs = head(), folder / "results", folder / "series", folder / "storescp"
    before = [0, *((SIDE - size) // 2 for size in scan.hu.shape[1:])]
    padding = [(0, 0), *((low, SIDE - size - low) for low, size in zip(before[1:], scan.hu.shape[1:], strict=True))]
    hu = np.pad(scan.hu, padding, constant_values=AIR_HU).astype(np.int16)
    positions_mm = ras_to_lps(scan.grid.to_ras(np.outer(range(len(hu)), (1, 0, 0)) - before))
    template = item(
        SOPClassUID=pydicom.uid.CTImageStorage,
        Modality="CT",
        PatientID="phantom",
        FrameOfReferenceUID=generate_uid(),
        ImageOrientationPatient=ras_to_lps(scan.grid.directions[:0:-1]).ravel().tolist(),
        PixelSpacing=scan.grid.spacing_mm[1:].round(6).tolist(),
        RescaleSlope=1,
        RescaleIntercept=0,
    )
    sent.mkdir()
    theirs.mkdir()
    usual: list[list[float]] = []
    tuned: list[list[float]] = []
    megabytes = []
    with private_network() as network, (folder / "log").open("wb") as log:
        command = ("-m", "ctassist", "listen", "optic", "-o", output, "--port", OURS, "--quiet-seconds", 1)
        listener = psutil.Process(network.start(sys.executable, *command, stdout=log).pid)
        for port, no_delay in ((USUAL, "0"), (TUNED, "1")):
            network.start("storescp", "-od", theirs, port, env=os.environ | {"TCP_NODELAY": no_delay})
        for port in (OURS, USUAL, TUNED):
            network.wait_for("CTASSIST", port)
        for number in range(1, count + 1):
            write_series(sent, hu, template, positions_mm)
            times, port, no_delay = (usual, USUAL, "0") if number % 2 else (tuned, TUNED, "1")
            times.append([seconds_to_send(network, sent, each, TCP_NODELAY=no_delay) for each in (port, OURS)])
            wait_for_case(output, number)
            megabytes.append([process.memory_info().rss / 1e6 for process in (listener, *listener.children())])
            for file in theirs.iterdir():
                file.unlink()
    if [case.outcome.status for case in Worklist(output).cases] != ["done"] * count:
        raise RuntimeError(f"Not every series was contoured:\n{(folder / 'log').read_text(encoding='utf-8')}")

    rows: list[tuple[str, ...]] = []
    for name, times in (("as Debian ships it", usual), ("with TCP_NODELAY=1", tuned)):
        reference, ours = np.mean(times, 0)
        what = f"Receiving {len(hu)} slices of {SIDE} x {SIDE}, DCMTK {name}: storescp, CTAssist"
        rows.append((what, f"{reference:.2f} s", f"{ours:.2f} s", f"{ours / reference:.2f}"))
    early, late = np.max(megabytes[WARM_UP : 2 * WARM_UP], 0), np.max(megabytes[-WARM_UP:], 0)
    for name, first, last in zip(("listener", "worker"), early, late, strict=True):
        what = f"Memory of the {name}: by series {2 * WARM_UP}, by series {count}"
        rows.append((what, f"{first:.0f} MB", f"{last:.0f} MB", f"{last / first:.2f}"))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--series", type=positive_int, default=50, help=f"at least {2 * WARM_UP}")
    with tempfile.TemporaryDirectory() as folder:
        rows = measure(Path(folder), max(parser.parse_args().series, 2 * WARM_UP))
    print(table(["What", "First", "Second", "Ratio"], rows))


if __name__ == "__main__":
    main()
