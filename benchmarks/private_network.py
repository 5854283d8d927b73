"""A network with nothing but loopback, for servers that cannot be bound to one address: storescp and Orthanc."""

import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

HOST = "127.0.0.1"
START_S = 120


def debian_program(name: str) -> str | None:
    """Passes over pynetdicom's scripts, which have the names of DCMTK's programs."""
    for folder in (*os.get_exec_path(), "/usr/sbin"):
        found = shutil.which(name, path=folder)
        if found:
            with Path(found).open("rb") as file:
                if file.read(2) != b"#!":
                    return found
    return None


def why_unavailable() -> str:
    """Says what keeps this machine from making such a network, if anything does."""
    if not all(map(debian_program, ("unshare", "nsenter", "ip"))):
        return "needs Linux, with Debian's packages util-linux and iproute2"
    refusal = _refusal(as_user=False) and _refusal(as_user=True)
    return refusal and f"needs a network namespace, so root with CAP_SYS_ADMIN, or user namespaces: {refusal}"


def _unsharing(as_user: bool, then: str) -> list[str]:
    user = ["--map-root-user"] if as_user else []
    return ["unshare", "--net", *user, "sh", "-c", f"{debian_program('ip')} link set lo up && {then}"]


def _refusal(as_user: bool) -> str:
    tried = subprocess.run(_unsharing(as_user, "true"), capture_output=True, text=True, check=False)
    return (tried.stderr.strip() or "unshare failed") if tried.returncode else ""


class PrivateNetwork:
    """Every port in it is free, and nothing outside can reach one."""

    def __init__(self, holder: int, as_user: bool) -> None:
        user = ["--user", "--preserve-credentials"] if as_user else []
        self._entering = ["nsenter", f"--target={holder}", "--net", *user]
        self.started: list[subprocess.Popen[bytes]] = []

    def start(self, program: str, *arguments: object, **options: Any) -> "subprocess.Popen[bytes]":
        command = [*self._entering, debian_program(program) or program, *map(str, arguments)]
        self.started.append(subprocess.Popen(command, **options))
        return self.started[-1]

    def run(self, program: str, *arguments: object, **options: Any) -> int:
        return self.start(program, *arguments, **options).wait()

    def wait_for(self, title: str, port: int) -> None:
        """Returns once a C-ECHO is answered."""
        deadline = time.monotonic() + START_S
        while self.run("echoscu", "-aec", title, HOST, port, stderr=subprocess.DEVNULL):
            if time.monotonic() > deadline:
                raise TimeoutError(f"{title} does not answer.")
            time.sleep(0.5)


@contextmanager
def private_network() -> Iterator[PrivateNetwork]:
    """What was started in it ends with it."""
    as_user = bool(_refusal(as_user=False))
    command = _unsharing(as_user, "echo ready && exec cat")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout
        if not holder.stdout.readline():
            raise PermissionError(f"This {why_unavailable()}")
        network = PrivateNetwork(holder.pid, as_user)
        try:
            yield network
        finally:
            for process in network.started:
                process.kill()
                process.wait()
