import os
import signal
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import psutil
import pytest
import slicer
from PySide6.QtWidgets import QApplication

from ctassist import InputError
from ctassist.worker.job import in_worker
from host.application import wait_until
from support.desktop import activate, press_key
from support.scans import CENTRE
from support.scene import load_volume


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def start(logic, volume):
    replies = []
    logic.startNodule(volume, CENTRE, lambda nodule, error: replies.append((nodule, error)))
    return replies


def test_opening_the_panel_loads_the_network(panel, logic):
    wait_until(lambda: logic.deviceName)
    assert panel.device.text == f"Running on: {logic.deviceName}"
    assert "Research software" in panel.notice.text


def test_the_event_loop_runs_during_a_job(logic, volume):
    import qt

    wait_until(lambda: logic.deviceName)
    os.killpg(logic.worker.pid, signal.SIGSTOP)
    replies, ticks = start(logic, volume), []
    qt.QTimer.singleShot(50, lambda: ticks.append(len(replies)))
    wait_until(lambda: ticks)
    os.killpg(logic.worker.pid, signal.SIGCONT)
    wait_until(lambda: replies)
    assert ticks == [0]
    assert replies[0][0].name == "Nodule 1"


@pytest.mark.parametrize("busy", [False, True])
def test_a_dead_worker_is_reported_and_restarted(panel, logic, volume, busy):
    wait_until(lambda: logic.deviceName)
    pid = logic.worker.pid
    os.killpg(pid, signal.SIGSTOP)
    replies = start(logic, volume) if busy else []
    os.killpg(pid, signal.SIGKILL)
    wait_until(lambda: "stopped unexpectedly" in panel.status.text)
    assert [type(error).__name__ for _, error in replies] == ["WorkerDiedError"] * busy
    assert logic.worker.pid not in (None, pid)
    assert logic.segmentNodule(volume, CENTRE).name == "Nodule 1"


def test_a_worker_that_cannot_start_is_not_restarted_for_ever(module, tmp_path, monkeypatch):
    (tmp_path / "PythonSlicer").write_text("#!/bin/sh\nexit 3\n")
    (tmp_path / "PythonSlicer").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(module.LungNoduleSegLogic, "SHARES_WORKER", False)
    logic, errors = module.LungNoduleSegLogic(), []
    logic.workerFailed.connect(errors.append)
    logic.prepare()
    wait_until(lambda: errors)
    assert "code 3" in str(errors[0])
    assert logic.worker.pid is None
    logic.close()


def test_an_exception_in_a_job_costs_only_that_job(logic):
    replies, pid = [], logic.worker.pid
    for text in ("x", "7"):
        logic.worker.submit(partial(int, text), lambda *reply: replies.append(reply))
    wait_until(lambda: len(replies) == 2)
    assert "ValueError" in str(replies[0][1])
    assert (replies[1], logic.worker.pid) == ((7, None), pid)


@pytest.mark.parametrize("how", ["scene closed", "CT removed", "cancelled"])
def test_an_abandoned_job_writes_nothing(panel, logic, volume, two_nodules, tmp_path, how):
    replies = start(logic, volume)
    if how == "scene closed":
        slicer.mrmlScene.Clear(False)
    elif how == "CT removed":
        slicer.mrmlScene.RemoveNode(volume)
    else:
        panel.cancel_button.click()
    # After a close, this one takes over the old node's ID.
    successor = load_volume(two_nodules, tmp_path / "next.nrrd")
    wait_until(lambda: replies)
    assert type(replies[0][1]).__name__ == "CancelledError"
    assert not slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    assert logic.segmentNodule(successor, CENTRE).name == "Nodule 1"


def test_slicer_itself_never_imports_a_runtime_and_leaves_no_files(tmp_path):
    root = Path(__file__).parents[2]
    script = f"""
import sys, pathlib
sys.path[:0] = [{str(root / "Testing")!r}, {str(root / "LungNoduleSeg")!r}]
from host import application
application.start(pathlib.Path.cwd())
import LungNoduleSeg
LungNoduleSeg.LungNoduleSegTest().runTest()
assert "torch" not in sys.modules and "onnxruntime" not in sys.modules
"""
    subprocess.run(
        [sys.executable, "-I", "-c", script], cwd=tmp_path, env=os.environ | {"TMPDIR": str(tmp_path)}, check=True
    )
    assert not list(tmp_path.glob("CTAssist-*"))


def test_stopping_ends_the_interpreter_behind_the_launcher(logic):
    wait_until(lambda: logic.deviceName)
    (interpreter,) = psutil.Process(logic.worker.pid).children()
    logic.worker.submit(partial(time.sleep, 600), lambda *_: None)
    logic.worker.stop()
    wait_until(lambda: has_ended(interpreter.pid), 10)


def sleep_job(seconds):
    yield from in_worker(time.sleep, seconds)
    return (yield from in_worker(os.getpid))


def test_logics_share_the_worker_and_cancel_only_their_own_jobs(module, logic, monkeypatch):
    other, replies = module.LungNoduleSegLogic(), []
    wait_until(lambda: logic.deviceName)
    pid = logic.worker.pid
    other._start(sleep_job(0.05), None, lambda *reply: replies.append(reply))
    other.cancel()
    assert type(replies[0][1]).__name__ == "CancelledError"
    assert logic._wait_for(sleep_job(0), None) == psutil.Process(pid).children()[0].pid

    # A cancelled call that does not end costs the process, and the other logic's call is made again.
    monkeypatch.setattr("CTAssistLib.worker.GRACE_SECONDS", 0.05)
    other._start(sleep_job(600), None, lambda *_: None)
    logic._start(sleep_job(0), None, lambda *reply: replies.append(reply))
    other.close()
    wait_until(lambda: len(replies) == 2 and logic.deviceName)
    assert (replies[1][1], logic.worker.pid == pid) == (None, False)


@pytest.mark.parametrize("how", ["quitting", "Esc"])
def test_a_blocking_call_can_be_ended(widget, logic, how):
    import qt

    from ctassist.worker.child import CancelledError

    def wait():
        qt.QTimer.singleShot(0, lambda: QApplication.exit() if how == "quitting" else press_key(widget, "Esc"))
        with pytest.raises(CancelledError):
            logic._wait_for(sleep_job(0.5), None)
        ended.append(logic.pendingJobs)
        QApplication.exit()

    ended = []
    activate()
    qt.QTimer.singleShot(0, wait)
    QApplication.exec()
    assert ended == [0]


def test_running_out_of_memory_is_a_refusal(logic):
    def job():
        yield from in_worker(bytearray, 2**50)

    with pytest.raises(InputError, match="memory"):
        logic._wait_for(job(), None)


def test_the_child_ends_in_mid_call_when_its_parent_is_killed(tmp_path):
    script = """
import functools, os, time
from ctassist.worker.child import Child
child = Child()
first = child.send(os.getpid)
child.send(functools.partial(time.sleep, 600))
while not child.reply(first):
    time.sleep(0.01)
print(child.process.pid, flush=True)
os.kill(os.getpid(), 15)
"""
    environment = os.environ | {"TMPDIR": str(tmp_path), "PYTHONPATH": str(Path(__file__).parents[2])}
    pid = int(subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True).stdout)
    wait_until(lambda: has_ended(pid), 10)
    assert not list(tmp_path.iterdir())
