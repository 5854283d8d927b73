"""Imports run one way, as docs/architecture.md draws them."""

import ast
import re
from collections import Counter
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from support.packaging import COMMANDS_ONLY, MODULES, ROOT

ENGINE = [
    ["cli"],
    ["evaluation"],
    ["training"],
    ["datasets", "sharing", "transfer"],
    ["batch"],
    ["nodule", "optic", "superres"],
    ["io", "inference"],
    ["scan", "networks", "worker", "records"],
    ["files", "progress", "metrics"],
    ["errors", "standing"],
    ["wording", "lazy"],
]
NODULE = [
    ["export"],
    ["review"],
    ["follow_up"],
    ["guidelines"],
    ["detection"],
    ["segmentation"],
    ["measurement"],
    ["lungs"],
]
OPTIC = [
    ["export"],
    ["contour", "redraw"],
    ["stages"],
    ["found", "request", "uneven"],
    ["review"],
    ["mr", "skull_base"],
    ["contouring"],
    ["structures", "doubts"],
]


BATCH = [
    ["run"],
    ["steps", "cluster", "received", "patients"],
    ["commissioning", "worklist"],
    ["run_case"],
    ["discovery", "reviewed"],
    ["jobs"],
    ["output"],
    ["settings"],
    ["cohort"],
]
LAYERS = {"ctassist": ENGINE, "ctassist/nodule": NODULE, "ctassist/optic": OPTIC, "ctassist/batch": BATCH}
SOURCES = ["ctassist", "CTAssistLib", *(f"{module}/{module}Lib" for module in MODULES)]


@cache
def nodes_of(path):
    return list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))


def imports(folder, with_named=True):
    """Each file with each name that it imports, or names as 'module:class' because importing it would load PyTorch."""
    for path in sorted(folder.rglob("*.py")):
        for node in nodes_of(path):
            if isinstance(node, ast.ImportFrom):
                names = [f"{node.module}.{alias.name}" for alias in node.names]
            elif isinstance(node, ast.Import):
                names = [alias.name for alias in node.names]
            elif with_named and isinstance(node, ast.Constant) and re.fullmatch(r"ctassist[\w.]+:\w+", str(node.value)):
                names = [node.value.replace(":", ".")]
            else:
                continue
            for name in names:
                yield path.relative_to(ROOT), name.split(".")


@pytest.mark.parametrize("package", LAYERS)
def test_a_package_imports_only_from_the_layers_below_it(package):
    depth = {name: index for index, names in enumerate(LAYERS[package]) for name in names}
    prefix = package.split("/")
    folders = {path.parent.name for path in (ROOT / package).glob("*/__init__.py")}
    assert folders <= depth.keys()
    wrong = []
    for path, name in imports(ROOT / package):
        importer = path.with_suffix("").parts[len(prefix)]
        imported = name[len(prefix)] if name[: len(prefix)] == prefix and len(name) > len(prefix) else None
        if importer != imported and importer in depth and imported in depth and depth[imported] <= depth[importer]:
            wrong.append(f"{path}: {'.'.join(name)}")
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("package", SOURCES)
def test_no_files_import_each_other_in_a_circle(package):
    """An import within a function or under TYPE_CHECKING counts too."""
    needs = {}
    for path, name in imports(ROOT / package, with_named=False):
        stems = (Path(package).parent.joinpath(*name[:length]) for length in range(len(name), 0, -1))
        files = (file for stem in stems for file in (stem.with_suffix(".py"), stem / "__init__.py"))
        needed = next((file for file in files if (ROOT / file).is_file()), None)
        # The root holds only the version and lazy names.
        if needed not in (None, path, Path("ctassist/__init__.py")):
            needs.setdefault(path, set()).add(needed)
    assert needs
    TopologicalSorter(needs).prepare()


def test_no_parts_of_any_package_need_each_other_in_a_circle():
    """A part is a file or a whole subpackage."""
    for init in (ROOT / "ctassist").rglob("__init__.py"):
        prefix, needs = list(init.parent.relative_to(ROOT).parts), {}
        for path, name in imports(init.parent, with_named=False):
            importer = path.with_suffix("").parts[len(prefix)]
            if name[: len(prefix)] == prefix and len(name) > len(prefix) and name[len(prefix)] != importer:
                needs.setdefault(importer, set()).add(name[len(prefix)])
        TopologicalSorter(needs).prepare()


def test_the_engine_needs_no_slicer():
    slicer_side = {"slicer", "qt", "ctk", "vtk", "CTAssistLib", *(f"{module}Lib" for module in MODULES)}
    assert not [(path, name) for path, name in imports(ROOT / "ctassist") if name[0] in slicer_side]


@pytest.mark.parametrize("folder", [*MODULES, "CTAssistLib"])
def test_the_slicer_side_imports_no_training_and_no_other_module(folder):
    others = {f"{module}Lib" for module in MODULES if module != folder}
    for path, name in imports(ROOT / folder):
        assert name[0] not in {"torch", "pynetdicom", *others}, path
        assert name[:2] not in [["ctassist", part] for part in COMMANDS_ONLY], path


def source_nodes():
    return [node for package in SOURCES for path in (ROOT / package).rglob("*.py") for node in nodes_of(path)]


def test_no_two_classes_share_a_name():
    counts = Counter(node.name for node in source_nodes() if isinstance(node, ast.ClassDef))
    assert not [name for name, count in counts.items() if count > 1]


def test_the_files_and_names_on_the_architecture_page_exist():
    folders = [ROOT / folder for folder in (*SOURCES, "Testing", "Resources")]
    paths = [f"/{path.relative_to(ROOT).as_posix()}/" for folder in folders for path in folder.rglob("*")]
    known = {part for path in paths for part in re.findall(r"\w+", path)}
    for node in source_nodes():
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            known.add(node.name)
        elif isinstance(node, ast.Name):
            known.add(node.id)
        elif isinstance(node, ast.Attribute):
            known.add(node.attr)
    for quoted in (ROOT / "docs/architecture.md").read_text(encoding="utf-8").split("`")[1::2]:
        if "/" in quoted or quoted.endswith(".py"):
            assert any(f"/{quoted.rstrip('/')}/" in path for path in paths), quoted
        elif " " not in quoted:
            assert set(re.findall(r"\w+", quoted)) <= known, quoted
