"""The Segment Editor effect. It has a folder of its own, since Slicer loads it under the name of its folder."""

from pathlib import Path
from typing import Any

SOURCE = Path(__file__).with_name("SegmentEditorLungNoduleEffect.py")


def new_effect() -> Any:
    """Makes Slicer's side of the effect. Each Segment Editor gets one of its own."""
    import qSlicerSegmentationsEditorEffectsPythonQt as effects  # type: ignore[import-not-found]

    effect = effects.qSlicerSegmentEditorScriptedEffect(None)
    effect.setPythonSource(SOURCE.as_posix())
    return effect


def register_effect() -> None:
    new_effect().self().register()
