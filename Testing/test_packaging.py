import ast
import inspect
from collections import Counter
from pathlib import Path

from ctassist import errors
from ctassist.errors import MESSAGES
from ctassist.nodule.segmentation.doubts import NODULE_DOUBTS
from ctassist.optic.doubts import OPTIC_DOUBTS
from ctassist.wording import CONTEXTS
from support.packaging import COMMANDS_ONLY, MODULES, ROOT, build_extension

SHARED = ["ctassist", "CTAssistLib", "Resources/Terminology"]


def test_the_extension_holds_the_modules_and_what_they_share_but_no_commands(tmp_path):
    expected = []
    for base, folders in [(ROOT, SHARED), *((ROOT / name, ["."]) for name in MODULES)]:
        for folder in folders:
            expected += [path.relative_to(base) for path in (base / folder).rglob("*") if path.is_file()]
    expected = [path for path in expected if "__pycache__" not in path.parts and path.name != "CMakeLists.txt"]
    expected = [
        path for path in expected if not (path.parts[0] == "ctassist" and Path(path.parts[1]).stem in COMMANDS_ONLY)
    ]
    built = build_extension(tmp_path)
    assert sorted(path.relative_to(built) for path in built.rglob("*") if path.is_file()) == sorted(expected)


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


def test_each_kind_of_refusal_is_defined_once():
    modules = [module for _, module in inspect.getmembers(errors, inspect.ismodule)]
    kinds = Counter(
        kind for module in modules for name in ("MESSAGES", "REASONS") for kind in getattr(module, name, ())
    )
    assert MESSAGES.keys() <= kinds.keys() and [kind for kind, count in kinds.items() if count > 1] == []


def test_every_text_that_a_widget_gets_is_translatable():
    makers = {"button", "label", "check_box", "say", "addRow", "QLabel", "confirmOkCancelDisplay"}
    makers |= {"main_button", "tool_button", "section", "hint", "warning"}
    for path in (path for name in (*MODULES, "CTAssistLib") for path in (ROOT / name).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Call) and node.args:
                name, first = ast.unparse(node.func).rpartition(".")[2], node.args[0]
                is_literal = isinstance(first, ast.Constant) and first.value
                assert not (name in makers and is_literal), f"{path.name}:{node.lineno}"
                assert name != "_" or is_literal, f"{path.name}:{node.lineno} cannot be extracted"
            elif isinstance(node, ast.Assign) and ast.unparse(node.targets[0]).endswith(("text", "Text", "toolTip")):
                assert not (isinstance(node.value, ast.Constant) and node.value.value), f"{path.name}:{node.lineno}"
    assert {*MESSAGES.values(), *NODULE_DOUBTS.values(), *OPTIC_DOUBTS.values()} <= CONTEXTS.keys()
