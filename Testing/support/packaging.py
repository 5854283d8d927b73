import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
MODULES = ["LungNoduleSeg", "OpticNerveSeg", "CTSuperRes"]
COMMANDS_ONLY = ("__main__", "cli", "datasets", "evaluation", "training", "transfer")
"""What the extension leaves out of the engine."""

# Stands in for Slicer's build. Like its macros, these copy each relative path into one folder.
SLICER = """
cmake_minimum_required(VERSION 3.18)
project(Slicer NONE)
foreach(command cmake_minimum_required project find_package include)
  macro(${command})
  endmacro()
endforeach()
macro(ctkMacroCompilePythonScript)
  set(single "NAME;TARGET_NAME;DESTINATION_DIR;INSTALL_DIR")
  cmake_parse_arguments(MY "NO_INSTALL_SUBDIR" "${single}" "SCRIPTS;RESOURCES" ${ARGN})
  foreach(file ${MY_SCRIPTS} ${MY_RESOURCES})
    configure_file("${CMAKE_CURRENT_SOURCE_DIR}/${file}" "${CMAKE_SOURCE_DIR}/qt-scripted-modules/${file}" COPYONLY)
  endforeach()
endmacro()
macro(slicerMacroBuildScriptedModule)
  ctkMacroCompilePythonScript(${ARGN})
endmacro()
set(Slicer_INSTALL_SHARE_DIR share)
add_subdirectory("${EXTENSION}" extension)
"""


def build_extension(folder):
    """Runs the extension's CMake files, and returns the folder of what they ship."""
    folder.mkdir(exist_ok=True)
    (folder / "CMakeLists.txt").write_text(SLICER)
    subprocess.run(["cmake", f"-DEXTENSION={ROOT}", "-S", folder, "-B", folder / "build"], check=True)
    return folder / "qt-scripted-modules"
