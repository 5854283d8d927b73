"""First-run set-up: the packages that Slicer does not bundle, and PyTorch for an NVIDIA card."""

import importlib
import importlib.metadata
import importlib.util
import io
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from subprocess import CalledProcessError
from typing import TextIO

from packaging.specifiers import SpecifierSet
from slicer.i18n import tr as _

from ctassist.inference import has_nvidia_driver

# ONNX Runtime 1.23 is the last for Intel Macs, and Slicer is an Intel build on every Mac.
REQUIREMENTS = {
    "onnxruntime": ">=1.23",
    "safetensors": ">=0.4",
    "filelock": ">=3.15.4",
    "nibabel": ">=5.3",
    "anyascii": ">=0.3",
}
# On Windows, 2.4.0 cannot be imported, and 2.13 has paths that are too long for Slicer's folder.
TORCH_VERSION = ">=2.4.1,!=2.13.*" if sys.platform == "win32" else ">=2.4.1"
# Not pip and setuptools: the PyTorch extension's installer and some releases of PyTorch need older ones.
BUNDLED = (
    "chardet",
    "dcmqi",
    "highdicom",
    "numpy",
    "packaging",
    "pillow",
    "pydicom",
    "requests",
    "scipy",
    "simpleitk",
    "vtk",
)
SHOWN_LINES = 4


class SetUpError(RuntimeError):
    """Set-up failed. Its text is for the user."""


def missing_packages() -> list[str]:
    """Lists the required packages that are absent or too old."""
    return [name for name, versions in REQUIREMENTS.items() if not _is_installed(name, versions)]


def install_missing() -> None:
    """Asks, and then installs the missing packages. Declining is no error."""
    import slicer.packaging

    names = missing_packages()
    question = _("CTAssist needs these Python packages: {names}. Download and install them now (under 40 MB)?")
    if names and slicer.util.confirmOkCancelDisplay(question.format(names=", ".join(names))):
        requirements = [name + REQUIREMENTS[name] for name in names]
        with _installing():
            slicer.packaging.pip_ensure(requirements, prompt_install=False, requester="CTAssist")


def can_use_gpu_with_torch() -> bool:
    """Tells whether to offer PyTorch: there is an NVIDIA card, and no suitable PyTorch yet."""
    return has_nvidia_driver() and not _is_installed("torch", TORCH_VERSION)


def install_torch() -> None:
    """Installs PyTorch through its extension, which asks first, and knows which build suits the card."""
    try:
        import PyTorchUtils
    except ImportError:
        raise SetUpError(
            _("Install the PyTorch extension in the Extensions Manager, restart Slicer and try again.")
        ) from None
    try:
        with _installing():
            PyTorchUtils.PyTorchUtilsLogic().installTorch(askConfirmation=True, torchVersionRequirement=TORCH_VERSION)
    # The extension imports PyTorch once it is installed.
    except (ImportError, OSError) as error:
        message = _("PyTorch cannot be loaded, so CTAssist stays on the CPU: {error}")
        raise SetUpError(message.format(error=error)) from error


def _is_installed(name: str, versions: str) -> bool:
    """Asks for the version too, which a half-installed package lacks, and which another extension may have set."""
    importlib.invalidate_caches()
    if importlib.util.find_spec(name) is None:
        return False
    for distribution in _distributions_of(name):
        with suppress(importlib.metadata.PackageNotFoundError):
            return SpecifierSet(versions).contains(importlib.metadata.version(distribution), prereleases=True)
    return False


def _distributions_of(name: str) -> Iterator[str]:
    """One package can come under several names, as onnxruntime does as onnxruntime-gpu or onnxruntime-directml."""
    yield name
    yield from importlib.metadata.packages_distributions().get(name, ())


class _Copy(io.StringIO):
    """Keeps what it passes on to the console. The installers print pip's output, and their errors do not hold it."""

    def __init__(self, console: TextIO) -> None:
        super().__init__()
        self._console = console

    def write(self, text: str) -> int:
        self._console.write(text)
        return super().write(text)


@contextmanager
def _installing() -> Iterator[None]:
    """Holds the bundled packages at their versions, and reports a failure with pip's last lines."""
    output = _Copy(sys.stdout)
    try:
        with _bundled_packages_held(), redirect_stdout(output):
            yield
    except CalledProcessError as error:
        lines = [line for line in output.getvalue().splitlines() if line.strip() and not line.startswith("[notice]")]
        heading = _("The installation failed. docs/it/installing.md tells how to install without a network. pip said:")
        raise SetUpError("\n".join([heading, *lines[-SHOWN_LINES:]])) from error


@contextmanager
def _bundled_packages_held() -> Iterator[None]:
    """Gives pip constraints through the environment, since the PyTorch extension takes none."""
    pins = []
    for name in BUNDLED:
        with suppress(importlib.metadata.PackageNotFoundError):
            pins.append(f"{name}=={importlib.metadata.version(name)}\n")
    earlier = os.environ.get("PIP_CONSTRAINT", "")
    with tempfile.TemporaryDirectory() as folder:
        constraints = Path(folder, "constraints.txt")
        constraints.write_text("".join(pins), encoding="utf-8")
        # As an address, because pip splits this variable at spaces.
        os.environ["PIP_CONSTRAINT"] = f"{earlier} {constraints.as_uri()}".strip()
        try:
            yield
        finally:
            os.environ["PIP_CONSTRAINT"] = earlier
