"""The host must reject what Slicer would, or the other tests prove nothing."""

import pytest
import slicer


def test_a_property_hides_its_method():
    import qt

    box = qt.QComboBox()
    assert (box.count, qt.QVBoxLayout().count()) == (0, 0)
    with pytest.raises(TypeError):
        box.currentIndex()


def test_unknown_members_and_signals_raise():
    import qt

    selector = slicer.qMRMLNodeComboBox()
    for misuse in (
        lambda: setattr(qt.QLabel(), "colour", 1),
        lambda: qt.QPushButton().connect("clickd()", print),
        lambda: selector.currentText,
        lambda: selector.connect("currentIndexChanged(int)", print),
        lambda: slicer.app.madeUp,
    ):
        with pytest.raises(AttributeError):
            misuse()


def test_signal_arguments_fill_parameters_with_defaults():
    import qt

    button, seen = qt.QPushButton(), []
    button.connect("clicked(bool)", lambda item="mine": seen.append(item))
    button.connect("clicked()", lambda item="mine": seen.append(item))
    button.click()
    assert sorted(map(str, seen)) == ["False", "mine"]


def test_exceptions_in_slots_and_observers_are_collected(clean_scene):
    import qt

    button, node = qt.QPushButton(), slicer.vtkMRMLTextNode()
    button.connect("clicked()", lambda: 1 / 0)
    node.AddObserver("ModifiedEvent", lambda *_: [][0])
    button.click()
    node.Modified()
    assert [type(error) for error in clean_scene] == [ZeroDivisionError, IndexError]
    clean_scene.clear()
