"""PRVs, the combined pathway and a site's preferences in the panel."""

import numpy as np
import pytest
import slicer

from ctassist.optic import load_preferences
from host.application import wait_until
from host.pythonqt import unwrap
from support import optic_panel
from support.desktop import type_into
from support.optic import (
    cut,
)
from support.optic_panel import SHAPE, cells, choose, paint, prv_node
from support.scene import rigid_transform, save_and_reopen, segment_array

MODULE = "OpticNerveSeg"
series, volume, run = optic_panel.series, optic_panel.volume, optic_panel.run


@pytest.mark.parametrize("typed", ["2.5", "1.5", "12.5"])
def test_a_typed_margin_keeps_its_decimals(panel, logic, run, typed):
    panel.prvs.widget.collapsed = False
    panel.prvs.rows["pathway"].box.click()
    type_into(panel.prvs.rows["pathway"].margin, typed)
    panel.prvs.widget.collapsed = True
    assert logic.structureSet(run).margins_mm["OpticNrv_L"] == panel.prvs.rows["pathway"].margin.value == float(typed)


def test_margins_by_axis_their_rounding_and_the_combined_pathway(panel, logic, run, volume, tmp_path):
    prvs, pathway = panel.prvs, panel.prvs.rows["pathway"]
    prvs.widget.collapsed = False
    for box in (pathway.box, prvs.combined_box, prvs.by_axis_box):
        box.click()
    type_into(pathway.fields[2], "2.5")
    assert (
        logic.structureSet(run).margins_mm["OpticPathway"] == (3, 3, 2.5) and "2.9 x 2.9 x 4.0 mm" in prvs.achieved.text
    )
    unwrap(prvs.rounding.widget).activated.emit(1)
    assert "4.0" not in prvs.achieved.text and not prvs.rows["cochleae"].widget.visible

    paint(run, "OpticNrv_R", volume, cut("OpticNrv_R", slice(26, 36)).to_array(SHAPE))
    wait_until(lambda: cells(panel, 7)[2], 10)
    assert not segment_array(prv_node(run), "OpticPathway_PRV", volume)[7, 31, 17]
    assert cells(panel, 7) == ["OpticPathway", "1.22", "9.8", "8", "Edited"]
    save_and_reopen(tmp_path / "scene.mrb")
    wait_until(lambda: panel.run is not None)
    opened = logic.structureSet(panel.run)
    assert (opened.record.rounding, opened.prvs["OpticPathway"].kept_as_drawn) == ("nearest", False)

    for box in (prvs.by_axis_box, prvs.combined_box):
        box.click()
    assert logic.structureSet(panel.run).margins_mm["OpticNrv_L"] == 3 and not pathway.fields[2].visible
    assert len(prv_node(panel.run).GetSegmentation().GetSegmentIDs()) == 3
    prvs.widget.collapsed = True


def test_an_edit_is_checked_its_prv_follows_and_a_saved_scene_keeps_all(panel, logic, run, volume, tmp_path):
    logic.markReviewed(run, "Ann")
    logic.setPrvMargin(run, 1)
    prvs = prv_node(run)
    other, before = (segment_array(prvs, name, volume) for name in ("OpticNrv_PRV01_R", "OpticNrv_PRV01_L"))
    paint(run, "OpticNrv_L", volume, cut(rows=slice(28, 34)).to_array(SHAPE))
    wait_until(lambda: logic.structureSet(run).drawing.prvs["OpticNrv_L"].mask.count < before.sum(), 10)
    assert prv_node(run) is prvs and cells(panel, 0)[2:] == ["5.9", "8", "Edited"]
    assert np.array_equal(segment_array(prvs, "OpticNrv_PRV01_R", volume), other)

    def state():
        contours = logic.structureSet(logic.segmentationNodes(slicer.util.getNode("CT"))[0])
        rows = [(c.name, round(c.volume_mm3), c.doubts, c.state, c.modelled.count) for c in contours.structures]
        return rows, contours.margins_mm, [prv.kept_as_drawn for prv in contours.prvs.values()]

    saved = state()
    assert [row[3] for row in saved[0]] == ["edited", *["reviewed"] * 6] and not any(saved[2])
    volume.SetAndObserveTransformNodeID(rigid_transform().GetID())
    volume.HardenTransform()
    save_and_reopen(tmp_path / "scene.mrb")
    assert state() == saved


def test_the_site_saves_its_preferences_once(panel, logic, run, volume, tmp_path, monkeypatch):
    run.GetSegmentation().GetSegment("OpticNrv_L").SetName("Optic Nerve L")
    logic.setPrvMargin(run, 2, "lenses")
    choose(monkeypatch, "getSaveFileName", tmp_path / "site.json")
    panel.prvs.save_button.click()
    site = load_preferences(tmp_path / "site.json")
    assert (site.names["OpticNrv_L"], site.margins_mm) == ("Optic Nerve L", {"Lens_L": 2, "Lens_R": 2})

    asked = []
    monkeypatch.setattr(logic, "startContouring", lambda _volume, _done, *options, **_: asked.append(options))
    panel.contour_button.click()
    panel.prvs.defaults_button.click()
    panel.contour_button.click()
    organs = ["pathway", "eyes", "lenses", "brainstem", "cochleae"]
    assert asked == [(organs, path, False) for path in (tmp_path / "site.json", None)]
