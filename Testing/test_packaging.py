import ast
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MODULES = ["LungNoduleSeg", "OpticNerveSeg", "CTSuperRes"]


def listed(folder):
    return {folder / name for name in re.findall(r"^    (\S+)$", (folder / "CMakeLists.txt").read_text(), re.MULTILINE)}


def present(*folders):
    files = {path for folder in folders for path in folder.rglob("*") if path.is_file()}
    return {path for path in files if path.suffix != ".pyc" and path.name not in ("CMakeLists.txt", "py.typed")}


def test_cmake_lists_every_shared_file():
    assert listed(ROOT) == present(ROOT / "ctassist", ROOT / "CTAssistLib", ROOT / "Resources" / "Terminology")


@pytest.mark.parametrize("name", MODULES)
def test_cmake_lists_every_file_of_a_module(name):
    assert listed(ROOT / name) == present(ROOT / name)
    assert f"add_subdirectory({name})" in (ROOT / "CMakeLists.txt").read_text()


def test_dropping_the_folder_on_slicer_finds_the_modules_and_nothing_else():
    """Slicer reads these in the system's encoding, and looks for a class named like the file, on a bare base."""
    found = []
    for path in (*ROOT.glob("*.py"), *ROOT.glob("*/*.py")):
        if not (path.parent / "__init__.py").exists():
            classes = [node for node in ast.parse(path.read_text("ascii")).body if isinstance(node, ast.ClassDef)]
            found += [
                c.name for c in classes if c.name == path.stem and ast.unparse(c.bases[0]) == "ScriptedLoadableModule"
            ]
    assert sorted(found) == sorted(MODULES)
    assert all(len(list((ROOT / name).glob("*.py"))) == 1 for name in MODULES)
