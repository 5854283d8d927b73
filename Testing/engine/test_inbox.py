"""When the inbox takes a series for whole, and what survives a kill."""

import errno
import os
import random
from contextlib import suppress
from dataclasses import replace

import pytest

from ctassist.transfer import inbox as inbox_module
from ctassist.transfer.inbox import Inbox, LimitError, fill_newest
from support.peers import NO_RESERVE


def stored(folder):
    return sorted(folder.rglob("*.dcm"))


class Desk:
    """An inbox whose clock the test moves."""

    def __init__(self, folder, **limits):
        self.now, self.open = 0.0, set()
        self.inbox = Inbox(folder, replace(NO_RESERVE, **limits), lambda: self.now)

    def call(self):
        delivery = self.inbox.begin(lambda: delivery in self.open)
        self.open.add(delivery)
        return delivery

    def store(self, delivery, series, image, content=b"x"):
        self.now += 0.1
        self.inbox.store(delivery, series, image, [content])

    def end(self, delivery, released=True):
        if released:
            self.inbox.release(delivery)
        self.open.remove(delivery)

    def after(self, seconds):
        self.now += seconds
        return self.inbox.take(5)


def test_a_quiet_series_is_whole_only_once_its_association_has_ended(tmp_path):
    desk = Desk(tmp_path)
    delivery = desk.call()
    for series, image in ("a1", "b1", "a2", "b2"):
        desk.store(delivery, series, image)
    assert desk.after(4) is None
    for series in "ab":
        arrival = desk.after(2)
        assert (arrival.series, arrival.is_paused, arrival.was_broken_off) == (series, True, True)
        desk.inbox.finish(arrival, ())
    assert desk.after(50) is None and desk.inbox.is_busy("a")
    desk.store(delivery, "b", "3")
    assert desk.after(0) is None
    desk.end(delivery)
    arrival = desk.after(0)
    assert (arrival.series, arrival.was_broken_off, len(stored(arrival.versions[0]))) == ("a", False, 2)
    assert desk.after(4.9) is None
    arrival = desk.after(0.2)
    assert (arrival.series, arrival.was_broken_off, len(arrival.versions)) == ("b", False, 2)


def test_one_association_may_bring_more_series_than_can_wait_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(inbox_module, "MAX_WAITING_SERIES", 1)
    desk = Desk(tmp_path)
    delivery = desk.call()
    for series in "abc":
        desk.store(delivery, series, "1")
        desk.inbox.finish(desk.after(6), ())
    desk.end(delivery)
    assert [desk.after(0).was_broken_off for _ in "abc"] == [False] * 3


def test_a_series_is_not_taken_while_a_slow_disk_writes_to_it(tmp_path, monkeypatch):
    desk, taken = Desk(tmp_path), []
    monkeypatch.setattr(os, "fsync", lambda descriptor: taken.append(desk.after(60)))
    desk.store(desk.call(), "a", "1")
    assert taken and not any(taken) and desk.after(4) is None


def test_a_series_that_lost_an_image_to_a_full_disk_does_not_pass_for_whole(tmp_path, monkeypatch):
    def fail(*arguments, **options):
        raise OSError(errno.ENOSPC, "full")

    desk = Desk(tmp_path)
    for image in "12":
        delivery = desk.call()
        with monkeypatch.context() as patch, suppress(OSError):
            if image == "2":
                patch.setattr("pathlib.Path.mkdir", fail)
            desk.store(delivery, "a", image)
        desk.end(delivery)
    assert len(stored(tmp_path)) == 1 and Desk(tmp_path).after(6).was_broken_off


def test_the_refused_start_of_a_series_is_remembered_when_the_rest_comes_later(tmp_path):
    desk = Desk(tmp_path, image_mb=1)
    for image, size in (("1", 2**21), ("2", 1)):
        delivery = desk.call()
        with suppress(LimitError):
            desk.store(delivery, "a", image, bytes(size))
        desk.end(delivery)
        desk.inbox.finish(arrival := desk.after(6), ())
    assert (len(stored(tmp_path)), arrival.refused_images) == (1, 1)


def test_a_broken_transfer_is_made_good_by_a_later_one_but_not_by_one_beside_it(tmp_path):
    desk = Desk(tmp_path)
    broken, beside = desk.call(), desk.call()
    for delivery, image in ((beside, "1"), (broken, "2"), (beside, "3")):
        desk.store(delivery, "a", image)
    desk.end(broken, released=False)
    desk.end(beside)
    assert desk.after(6).was_broken_off
    dead, retry = desk.call(), desk.call()
    desk.store(dead, "a", "4")
    desk.store(retry, "a", "4")
    desk.end(retry)
    desk.end(dead, released=False)
    assert not desk.after(6).was_broken_off


def test_the_rate_recovers_and_a_refused_image_that_comes_after_all_is_forgiven(tmp_path, monkeypatch):
    monkeypatch.setattr(inbox_module, "MAX_WAITING_SERIES", 1)
    desk = Desk(tmp_path, images_per_minute=1)
    delivery = desk.call()
    desk.store(delivery, "a", "1")
    for series, text in (("a", "a minute"), ("b", "waiting already")):
        with pytest.raises(LimitError, match=text):
            desk.store(delivery, series, "2")
    desk.now += 60
    desk.store(delivery, "a", "2")
    desk.end(delivery)
    assert desk.after(6).refused_images == 0


@pytest.mark.parametrize("seed", range(5))
def test_whenever_it_is_killed_each_series_ends_with_the_last_copy_of_every_image(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    chance, desk, acknowledged, cases = random.Random(seed), Desk(tmp_path), {}, {}

    def work(steps):
        arrival = desk.after(6)
        if arrival and steps > 0:
            fill_newest(arrival.versions)
        if arrival and steps > 1:
            cases[arrival.series] = arrival.versions[0]
        if arrival and steps > 2:
            desk.inbox.finish(arrival, [arrival.versions[0]])
        return arrival

    for _ in range(25):
        delivery = desk.call()
        for _ in range(chance.randrange(4)):
            series, image, content = chance.choice("ab"), chance.choice("1234"), chance.choice([b"x", b"y", b"zz"])
            desk.store(delivery, series, image, content)
            acknowledged[series, image] = content
        if chance.random() < 0.4:  # The sender pauses.
            work(3)
            desk.store(delivery, "a", "1", content := chance.choice([b"x", b"y"]))
            acknowledged["a", "1"] = content
        desk.end(delivery, chance.random() < 0.7)
        steps = chance.randrange(5)
        work(steps)
        if steps < 3:
            desk = Desk(tmp_path)
    while work(3):
        pass
    assert {(s, f.stem): f.read_bytes() for s, folder in cases.items() for f in folder.iterdir()} == acknowledged
    assert len(stored(tmp_path)) == len(acknowledged) and Desk(tmp_path).after(6) is None
