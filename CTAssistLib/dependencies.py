"""First-run set-up: torch and safetensors, the two packages that Slicer does not bundle."""

import importlib
import importlib.metadata
import importlib.util
import tempfile
from pathlib import Path

import slicer
from slicer.i18n import tr as _

TORCH_VERSION = ">=2.4"
SAFETENSORS = "safetensors>=0.4"


class SetUpError(RuntimeError):
    """Its text tells the user what to do."""


def missing_packages() -> list[str]:
    importlib.invalidate_caches()
    return [name for name in ("torch", "safetensors") if importlib.util.find_spec(name) is None]


def install_missing() -> None:
    """Asks before each download. Declining installs nothing more and is no error."""
    if "torch" in missing_packages():
        # The PyTorch extension knows which build suits the computer's graphics card.
        try:
            import PyTorchUtils
        except ImportError:
            raise SetUpError(
                _("Install the PyTorch extension in the Extensions Manager, restart Slicer and try again.")
            ) from None
        logic = PyTorchUtils.PyTorchUtilsLogic()
        if logic.installTorch(askConfirmation=True, torchVersionRequirement=TORCH_VERSION) is None:
            return
    if "safetensors" in missing_packages() and slicer.util.confirmOkCancelDisplay(
        _("CTAssist needs the Python package safetensors. Download and install it now?")
    ):
        _install_without_upgrades(SAFETENSORS)


def _install_without_upgrades(requirement: str) -> None:
    import slicer.packaging

    versions = {package.name: package.version for package in reversed(list(importlib.metadata.distributions()))}
    with tempfile.TemporaryDirectory() as folder:
        constraints = Path(folder, "constraints.txt")
        constraints.write_text("".join(f"{name}=={v}\n" for name, v in versions.items()), encoding="utf-8")
        slicer.packaging.pip_ensure(requirement, constraints=constraints, prompt_install=False, requester="CTAssist")
