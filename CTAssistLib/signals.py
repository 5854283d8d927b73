"""Signals, by which a logic tells any number of listeners what has happened."""

from collections.abc import Callable


class Signal:
    """Calls its listeners in the order in which they were connected."""

    def __init__(self) -> None:
        self._listeners: list[Callable[..., object]] = []

    def connect(self, listener: Callable[..., object]) -> None:
        self._listeners.append(listener)

    def disconnect(self, listener: Callable[..., object]) -> None:
        self._listeners.remove(listener)

    def emit(self, *arguments: object) -> None:
        for listener in list(self._listeners):
            listener(*arguments)
