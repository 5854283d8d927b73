"""The listener beside other makers' programs: DCMTK, and Orthanc."""

import json
import signal
import subprocess
import sys

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import encaps, uid

from benchmarks.private_network import HOST, debian_program, private_network, why_unavailable
from ctassist.batch import Worklist
from ctassist.batch.output.transfers import read_transfers
from ctassist.optic.phantom import head
from ctassist.transfer.receiver import SYNTAXES
from support.dicom import ct_images, write_images
from support.docs import ROOT
from support.optic import small_head
from support.peers import draw_boxes, head_images, listening, wait_until

ENCODERS = {
    uid.ExplicitVRLittleEndian: "dcmconv +te",
    uid.ImplicitVRLittleEndian: "dcmconv +ti",
    uid.ExplicitVRBigEndian: "dcmconv +tb",
    uid.RLELossless: "dcmcrle",
    uid.JPEGLosslessSV1: "dcmcjpeg +e1",
    uid.JPEGLossless: "dcmcjpeg +el",
    uid.JPEGLSLossless: "dcmcjpls",
    uid.JPEG2000Lossless: "",
}
"""DCMTK's program for each."""


@pytest.fixture(autouse=True)
def programs(monkeypatch):
    monkeypatch.setenv("TCP_NODELAY", "1")  # Or DCMTK and Orthanc wait 40 ms for each image.
    for program, package in (("storescu", "dcmtk"), ("Orthanc", "orthanc")):
        if not debian_program(program):
            pytest.skip(f"needs {program}, from Debian's package {package}")


def dcmtk(command, *arguments):
    program, *options = command.split()
    subprocess.run([debian_program(program), *options, *map(str, arguments)], check=True)


def as_jpeg_2000(path):
    """DCMTK has no such encoder, and SimpleITK has."""
    data, writer = pydicom.dcmread(path), sitk.ImageFileWriter()
    writer.SetImageIO("GDCMImageIO")
    writer.Execute(sitk.GetImageFromArray(data.pixel_array), str(path), True, -1)
    data.PixelData = encaps.encapsulate(list(encaps.generate_frames(pydicom.dcmread(path).PixelData)))
    data["PixelData"].VR, data.file_meta.TransferSyntaxUID = "OB", uid.JPEG2000Lossless
    pydicom.dcmwrite(path, data, enforce_file_format=True)


def test_every_transfer_syntax_that_is_accepted_gives_the_same_voxels(tmp_path, monkeypatch):
    scans = draw_boxes(monkeypatch)
    files = sorted(write_images(tmp_path / "CT", head_images()).iterdir())
    with listening(tmp_path / "out") as listener:
        for file, syntax in zip(files, SYNTAXES, strict=False):
            encoder = ENCODERS[syntax]
            dcmtk(encoder, file, file) if encoder else as_jpeg_2000(file)
            profile = f"[[TransferSyntaxes]]\n[One]\nTransferSyntax1={syntax}\n[[PresentationContexts]]\n[CT]\n"
            profile += (
                f"PresentationContext1={uid.CTImageStorage}\\One\n[[Profiles]]\n[Only]\nPresentationContexts=CT\n"
            )
            (tmp_path / "profile").write_text(profile)
            dcmtk("storescu -aec CTASSIST -xf", tmp_path / "profile", "Only", HOST, listener.port, file)
        dcmtk("storescu -aec CTASSIST", HOST, listener.port, *files[len(SYNTAXES) :])
        listener.work()
    stored = Worklist(tmp_path / "out").cases[0].scan_path.iterdir()
    assert {pydicom.dcmread(file).file_meta.TransferSyntaxUID for file in stored} == set(SYNTAXES)
    assert np.array_equal(scans[0].hu, small_head().hu)


def test_from_scanner_to_orthanc_to_a_listener_that_is_killed_and_back_again(tmp_path):
    """Orthanc and storescp listen on every address, so all of this runs where there is only loopback."""
    if reason := why_unavailable():
        pytest.skip(reason)
    images, out, log = ct_images(head(), PatientID="MRN-4711"), tmp_path / "out", tmp_path / "log"
    settings = {
        "HttpServerEnabled": False,
        "Plugins": [],
        "StorageDirectory": str(tmp_path / "orthanc"),
        "IndexDirectory": str(tmp_path / "index"),
        "SyncStorageArea": False,
        "DicomAet": "ORTHANC",
        "DicomPort": 4242,
        "DicomModalities": {"ours": ["CTASSIST", HOST, 11112], "desk": ["MOVESCU", HOST, 11114]},
    }
    (tmp_path / "orthanc.json").write_text(json.dumps(settings))
    (tmp_path / "planning").mkdir()

    def archived():
        files = (file for file in (tmp_path / "orthanc").rglob("*") if file.is_file())
        return [data for data in map(pydicom.dcmread, files) if data.Modality != "CT"]

    with private_network() as network, log.open("wb") as written:

        def listen(*options):
            command = ["listen", "optic", "-o", out, "--min-free-mb=0", f"--send-to=ORTHANC@{HOST}:4242", *options]
            allowed = [f"--bind={HOST}", f"--allow=ORTHANC@{HOST}", f"--allow=ECHOSCU@{HOST}"]
            process = network.start(
                sys.executable, "-m", "ctassist", *command, *allowed, stdout=written, stderr=written, cwd=ROOT
            )
            network.wait_for("CTASSIST", 11112)
            return process

        def forward_study():
            keys = ["-k", "QueryRetrieveLevel=STUDY", "-k", f"StudyInstanceUID={images[0].StudyInstanceUID}"]
            assert network.run("movescu", "-S", "-aec", "ORTHANC", "-aem", "CTASSIST", *keys, HOST, 4242) == 0

        network.start("Orthanc", tmp_path / "orthanc.json", stderr=subprocess.DEVNULL)
        network.start("storescp", "-od", tmp_path / "planning", 11113)
        first = listen("--quiet-seconds=600")
        network.wait_for("ORTHANC", 4242)
        assert network.run("storescu", "-aec", "ORTHANC", "+sd", HOST, 4242, write_images(tmp_path / "CT", images)) == 0
        assert network.run("storescu", "-aec", "CTASSIST", "+sd", HOST, 11112, tmp_path / "CT") != 0
        forward_study()
        wait_until(lambda: not list(out.rglob("unreleased")))
        first.kill()
        first.wait()
        assert not Worklist(out).cases

        second = listen("--quiet-seconds=0.2")
        wait_until(lambda: "sent to ORTHANC" in log.read_text())
        (structure_set,) = archived()
        contours = [contour for roi in structure_set.ROIContourSequence for contour in roi.ContourSequence]
        referenced = {contour.ContourImageSequence[0].ReferencedSOPInstanceUID for contour in contours}
        assert referenced and referenced <= {image.SOPInstanceUID for image in images}
        assert (structure_set.ApprovalStatus, len(structure_set.StructureSetROISequence)) == ("UNAPPROVED", 3)

        forward_study()  # Now with our own structure set.
        wait_until(lambda: "made this series itself" in log.read_text() and "kept as it was" in log.read_text())
        network.wait_for("PLANNING", 11113)
        assert network.run(sys.executable, "-m", "ctassist", "send", out, f"--to=PLANNING@{HOST}:11113", cwd=ROOT) == 0
        second.send_signal(signal.SIGTERM)
        assert second.wait() == 0

    assert len(archived()) == 1 and len(read_transfers(out)["case-0001"].sent) == 2
    (planned,) = map(pydicom.dcmread, (tmp_path / "planning").iterdir())
    assert planned.SOPInstanceUID == structure_set.SOPInstanceUID
    assert "Rejected 'STORESCU'" in log.read_text() and "Traceback" not in log.read_text()
    assert "ller" not in log.read_text().replace("callers", "") and "MRN" not in log.read_text()
