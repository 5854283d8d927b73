"""Running workloads and commands in one checkout of CTAssist, each in a new process."""

import json
import os
import subprocess
import sys
import tarfile
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[1]
# A process inherits its parent's peak memory, so a small one stands between.
LAUNCHER = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.executable, [sys.executable, *sys.argv[1:]], os.environ), 0)
print(f"\\n{time.perf_counter() - started} {usage.ru_maxrss}")
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    """The peak resident memory of the largest process."""


@dataclass(frozen=True)
class Checkout:
    root: Path
    scratch: Path
    """The working folder of its processes."""

    @classmethod
    def of(cls, path_or_revision: str, scratch: Path) -> "Checkout":
        """Takes a folder as it is, and unpacks a revision of this repository."""
        scratch.mkdir()
        if Path(path_or_revision).is_dir():
            return cls(Path(path_or_revision).resolve(), scratch)
        archive, root = scratch / "source.tar", scratch / "source"
        subprocess.run(["git", "-C", ROOT, "archive", "-o", archive, path_or_revision], check=True)
        with tarfile.open(archive) as file:
            file.extractall(root, filter="data")
        return cls(root, scratch)

    def command(self, *arguments: object) -> Cost:
        """Runs `ctassist` with these arguments."""
        return self._run("-m", "ctassist", *arguments)

    def workload(self, name: str, *arguments: object) -> tuple[dict[str, float], Cost]:
        """Runs a function of `workloads`. Returns the best seconds of each step that it times, and its whole cost."""
        cost = self._run("-P", Path(__file__).with_name("workloads.py"), name, json.dumps(arguments, default=str))
        return json.loads((self.scratch / "seconds.json").read_text(encoding="utf-8")), cost

    def _run(self, *arguments: object) -> Cost:
        folders = ("", "Testing", "LungNoduleSeg", "OpticNerveSeg")
        path = os.pathsep.join(str(self.root / folder) for folder in folders)
        # An installed package has its bytecode, so the first turn may write it.
        environment = {"PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": "", "CTASSIST_DEVICE": "cpu"}
        result = subprocess.run(
            [sys.executable, "-S", "-c", LAUNCHER, *map(str, arguments)],
            cwd=self.scratch,
            env=os.environ | environment,
            capture_output=True,
            text=True,
            check=False,
        )
        if result.returncode:
            raise RuntimeError(f"This failed in {self.root}:\n{result.stdout[-1000:]}\n{result.stderr[-3000:]}")
        seconds, kilobytes = result.stdout.split()[-2:]
        return Cost(float(seconds), int(kilobytes) * 1024 / 1e6)
