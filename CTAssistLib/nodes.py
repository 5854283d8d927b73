"""Short names for Slicer's node classes, for type hints."""

from typing import TypeAlias

import slicer

Volume: TypeAlias = slicer.vtkMRMLScalarVolumeNode
Segmentation: TypeAlias = slicer.vtkMRMLSegmentationNode
