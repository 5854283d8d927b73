"""Reading a commissioning report."""

import re
from html.parser import HTMLParser

from ctassist.batch.commissioning import change
from ctassist.batch.commissioning.scored import read_runs


class Page(HTMLParser):
    def __init__(self, folder):
        super().__init__()
        self.source = (folder / "commissioning.html").read_text(encoding="utf-8")
        self.rows, self.tags, self.text = [], [], ""
        self.feed(self.source)
        for table in re.findall(r'<table class="grid">.*?</table>', self.source):
            assert len({len(re.findall("<t[hd][ >]", row)) for row in table.split("<tr>")[1:]}) == 1

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        if tag == "tr":
            self.rows.append([])

    def handle_data(self, data):
        self.text += f"{data}\n"
        if self.tags[-1:] in (["td"], ["th"]) and data.strip():
            self.rows[-1].append(data)

    def row(self, first, after=None):
        start = [row[:1] for row in self.rows].index([after]) if after else 0
        return next(row[1:] for row in self.rows[start:] if row[:1] == [first])


def changes(folder):
    """By case and name, each change of Dice, and each reason for not comparing."""
    run, earlier = read_runs(folder)
    pairs = change.change_between(earlier, run).pairs
    return {
        (p.case.id, p.either.name): p.obstacle or round(p.difference, 2) for p in pairs if p.obstacle or p.difference
    }
