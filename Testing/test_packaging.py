import ast

import pytest

from ctassist.errors import MESSAGES
from ctassist.nodule.segmentation.doubts import DOUBTS as nodule_doubts
from ctassist.optic.checks import DOUBTS as optic_doubts
from ctassist.wording import CONTEXTS
from support.packaging import MODULES, ROOT, listed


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


def test_every_text_that_a_widget_gets_is_translatable():
    makers = {"button", "label", "check_box", "say", "addRow", "Fold", "QLabel", "confirmOkCancelDisplay"}
    for path in (path for name in (*MODULES, "CTAssistLib") for path in (ROOT / name).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Call) and node.args:
                name, first = ast.unparse(node.func).rpartition(".")[2], node.args[0]
                is_literal = isinstance(first, ast.Constant) and first.value
                assert not (name in makers and is_literal), f"{path.name}:{node.lineno}"
                assert name != "_" or is_literal, f"{path.name}:{node.lineno} cannot be extracted"
            elif isinstance(node, ast.Assign) and ast.unparse(node.targets[0]).endswith(("text", "Text", "toolTip")):
                assert not (isinstance(node.value, ast.Constant) and node.value.value), f"{path.name}:{node.lineno}"
    assert {*MESSAGES.values(), *nodule_doubts.values(), *optic_doubts.values()} <= CONTEXTS.keys()
