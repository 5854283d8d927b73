"""What a user does in the nodule panel."""

import numpy as np

from host.application import wait_until
from host.pythonqt import unwrap


def wait_for_tool(panel, tool):
    wait_until(lambda: not tool.checked and not panel.logic.pendingJobs)


def click(panel, view, point, tool=None, width_mm=100):
    """Presses a tool, by default Add nodule, and clicks in the view."""
    tool = tool or panel.add_button
    tool.click()
    view.look_at(np.add(point, (9, -6, 0)), width_mm)
    view.click(point)
    wait_for_tool(panel, tool)


def choose(choice, value):
    unwrap(choice.widget).activated.emit(choice.values.index(value))


def cells(panel, row=0):
    """A row's texts by heading."""
    table = panel.table.view
    columns = [column for column in range(table.columnCount) if not table.isColumnHidden(column)]
    return {table.horizontalHeaderItem(column).text(): table.item(row, column).text() for column in columns}
