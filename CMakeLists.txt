cmake_minimum_required(VERSION 3.28.0...3.28.0 FATAL_ERROR)

project(CTAssist)

# The catalogue also needs the addresses of README.md, LungNoduleSeg/Resources/Icons/LungNoduleSeg.png and
# Resources/Screenshots/nodule.png. Its check wants the bracket straight after each address.
set(EXTENSION_HOMEPAGE "")
set(EXTENSION_ICONURL "")
set(EXTENSION_SCREENSHOTURLS "")
set(EXTENSION_CONTRIBUTORS "CTAssist maintainers")
set(EXTENSION_DESCRIPTION "Lung nodule measurement, optic pathway contouring and upscaling for CT. Research software.")
set(EXTENSION_DEPENDS "NA")
set(EXTENSION_LICENSE_FILE "${CMAKE_CURRENT_SOURCE_DIR}/LICENSE")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

# Sets `scripts` and `resources` to the files that match the patterns, in any subfolder. The paths are relative, since
# Slicer's macros take absolute ones for generated files.
function(find_shipped_files)
  file(GLOB_RECURSE scripts CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" ${ARGN})
  list(FILTER scripts EXCLUDE REGEX "__pycache__|CMakeLists[.]txt|(^|/)[.]")
  set(resources ${scripts})
  list(FILTER scripts INCLUDE REGEX "[.]py$")
  list(FILTER resources EXCLUDE REGEX "[.]py$")
  set(scripts ${scripts} PARENT_SCOPE)
  set(resources ${resources} PARENT_SCOPE)
endfunction()

add_subdirectory(LungNoduleSeg)
add_subdirectory(OpticNerveSeg)
add_subdirectory(CTSuperRes)

# What the modules share. It lands beside them.
find_shipped_files(ctassist/* CTAssistLib/* Resources/Terminology/*)
# The commands, with all that only they use, come with the Python package.
list(FILTER scripts EXCLUDE REGEX "^ctassist/(__main__[.]py|(cli|datasets|evaluation|training|transfer)/)")
ctkMacroCompilePythonScript(
  TARGET_NAME CTAssistShared
  SCRIPTS "${scripts}"
  RESOURCES "${resources}"
  DESTINATION_DIR ${CMAKE_BINARY_DIR}/${Slicer_QTSCRIPTEDMODULES_LIB_DIR}
  INSTALL_DIR ${Slicer_INSTALL_QTSCRIPTEDMODULES_LIB_DIR}
  NO_INSTALL_SUBDIR
  )

install(FILES LICENSE DESTINATION ${Slicer_INSTALL_SHARE_DIR} COMPONENT RuntimeLibraries)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
