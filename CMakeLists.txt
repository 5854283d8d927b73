cmake_minimum_required(VERSION 3.28.0...3.28.0 FATAL_ERROR)

project(CTAssist)

# The catalogue also needs these three addresses, which depend on where the repository is published.
set(EXTENSION_HOMEPAGE "" CACHE STRING "Address of README.md")
set(EXTENSION_ICONURL "" CACHE STRING "Address of LungNoduleSeg/Resources/Icons/LungNoduleSeg.png")
set(EXTENSION_SCREENSHOTURLS "" CACHE STRING "Address of Resources/Screenshots/nodule.png")
set(EXTENSION_CONTRIBUTORS "CTAssist maintainers")
set(EXTENSION_DESCRIPTION "Lung nodule measurement, optic pathway contouring and upscaling for CT. Research software.")
set(EXTENSION_DEPENDS "PyTorch")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

add_subdirectory(LungNoduleSeg)
add_subdirectory(OpticNerveSeg)
add_subdirectory(CTSuperRes)

# What the modules share. It lands beside them; only listed files ship.
ctkMacroCompilePythonScript(
  TARGET_NAME CTAssistShared
  SCRIPTS
    CTAssistLib/__init__.py
    CTAssistLib/dependencies.py
    CTAssistLib/logic.py
    CTAssistLib/messages.py
    CTAssistLib/panel.py
    CTAssistLib/segments.py
    CTAssistLib/sources.py
    CTAssistLib/transforms.py
    CTAssistLib/views.py
    CTAssistLib/volumes.py
    CTAssistLib/watcher.py
    CTAssistLib/widgets.py
    CTAssistLib/worker.py
    CTAssistLib/worker_main.py
    ctassist/__init__.py
    ctassist/__main__.py
    ctassist/cli/__init__.py
    ctassist/cli/nodule.py
    ctassist/cli/optic.py
    ctassist/cli/options.py
    ctassist/cli/training.py
    ctassist/cli/upscale.py
    ctassist/errors.py
    ctassist/export/__init__.py
    ctassist/export/derived_ct.py
    ctassist/export/dicom.py
    ctassist/export/nodule_picture.py
    ctassist/export/optic_picture.py
    ctassist/export/picture.py
    ctassist/export/polygons.py
    ctassist/export/rtstruct.py
    ctassist/export/seg_nrrd.py
    ctassist/export/segment.py
    ctassist/export/table.py
    ctassist/export/volume.py
    ctassist/files.py
    ctassist/networks/__init__.py
    ctassist/networks/deeplab.py
    ctassist/networks/device.py
    ctassist/networks/dfnet.py
    ctassist/networks/dsrf.py
    ctassist/networks/error_feedback.py
    ctassist/networks/layers.py
    ctassist/networks/weights.py
    ctassist/nodule/__init__.py
    ctassist/nodule/axes.py
    ctassist/nodule/doubts.py
    ctassist/nodule/inputs.py
    ctassist/nodule/measure.py
    ctassist/nodule/model.py
    ctassist/nodule/outline.py
    ctassist/nodule/phantom.py
    ctassist/nodule/region.py
    ctassist/nodule/search.py
    ctassist/nodule/segment.py
    ctassist/nodule/shape.py
    ctassist/nodule/side.py
    ctassist/nodule/style.py
    ctassist/nodule/view.py
    ctassist/optic/__init__.py
    ctassist/optic/checks.py
    ctassist/optic/contour.py
    ctassist/optic/inputs.py
    ctassist/optic/locate.py
    ctassist/optic/model.py
    ctassist/optic/outline.py
    ctassist/optic/pose.py
    ctassist/optic/prv.py
    ctassist/optic/repair.py
    ctassist/optic/result.py
    ctassist/optic/structures.py
    ctassist/samples.py
    ctassist/scan/__init__.py
    ctassist/scan/dicom.py
    ctassist/scan/grid.py
    ctassist/scan/mask.py
    ctassist/scan/origin.py
    ctassist/scan/read.py
    ctassist/scan/scan.py
    ctassist/scan/section.py
    ctassist/scan/slices.py
    ctassist/scan/stack.py
    ctassist/superres/__init__.py
    ctassist/superres/in_plane.py
    ctassist/superres/mode.py
    ctassist/superres/model.py
    ctassist/superres/task.py
    ctassist/superres/through_plane.py
    ctassist/superres/upscale.py
    ctassist/terminology.py
    ctassist/training/__init__.py
    ctassist/training/index.py
    ctassist/training/loop.py
    ctassist/training/markdown.py
    ctassist/training/metrics.py
    ctassist/training/nodule/__init__.py
    ctassist/training/nodule/augment.py
    ctassist/training/nodule/baseline.py
    ctassist/training/nodule/clicks.py
    ctassist/training/nodule/crops.py
    ctassist/training/nodule/gallery.py
    ctassist/training/nodule/paper_slices.py
    ctassist/training/nodule/recipes.py
    ctassist/training/nodule/report.py
    ctassist/training/nodule/samples.py
    ctassist/training/nodule/trials.py
    ctassist/training/nodule/whole_series.py
    ctassist/training/optic/__init__.py
    ctassist/training/optic/atlas.py
    ctassist/training/optic/heads.py
    ctassist/training/optic/recipes.py
    ctassist/training/optic/report.py
    ctassist/training/optic/samples.py
    ctassist/training/optic/variations.py
    ctassist/training/superres/__init__.py
    ctassist/training/superres/data.py
    ctassist/training/superres/recipes.py
    ctassist/training/superres/report.py
    ctassist/training/superres/samples.py
    ctassist/training/superres/trials.py
  RESOURCES
    ctassist/weights/README.md
    ctassist/weights/nodule.safetensors
    ctassist/weights/optic-contours.safetensors
    ctassist/weights/optic-orbits.safetensors
    ctassist/weights/upscale-x2.safetensors
    ctassist/weights/upscale-x4.safetensors
    ctassist/weights/upscale-x8.safetensors
    ctassist/weights/upscale-z2.safetensors
    ctassist/weights/upscale-z4.safetensors
    Resources/Terminology/CTAssist.term.json
  DESTINATION_DIR ${CMAKE_BINARY_DIR}/${Slicer_QTSCRIPTEDMODULES_LIB_DIR}
  INSTALL_DIR ${Slicer_INSTALL_QTSCRIPTEDMODULES_LIB_DIR}
  NO_INSTALL_SUBDIR
  )

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
