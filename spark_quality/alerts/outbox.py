"""Send in the background, with bounds on threads, on the backlog and on the wait at exit."""

from __future__ import annotations

import atexit
import concurrent.futures.thread  # noqa: F401 (Apprise needs it, and it cannot be imported once Python exits.)
import logging
import os
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass

log = logging.getLogger("spark_quality")

MOST_WAITING = 20
MOST_DESTINATIONS = 64
EXIT_WAIT_SECONDS = 15.0


@dataclass(frozen=True)
class Parcel:
    label: str
    send: Callable[[], str | None]  # The function returns what went wrong, if anything did.
    urgent: bool


class Outbox:
    """Each destination has its own queue, and a thread while it has parcels, so one that hangs delays no other."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._changed = threading.Condition()
        self._queues: dict[Hashable, list[Parcel]] = {}  # The first parcel of each is being sent.

    def put(self, destination: Hashable, parcel: Parcel) -> None:
        dropped = None
        with self._changed:
            if queue := self._queues.get(destination):
                # The stop that ends a stream must not wait behind its backlog, since the process is about to end.
                queue[1:] = sorted([*queue[1:], parcel], key=lambda item: not item.urgent)
                if len(queue) > MOST_WAITING + 1:
                    dropped = queue.pop(next((at for at, item in enumerate(queue) if at and not item.urgent), 1))
            elif len(self._queues) < MOST_DESTINATIONS:
                threading.Thread(
                    target=self._drain, args=[destination], name="spark-quality-alert", daemon=True
                ).start()
                self._queues[destination] = [parcel]
            else:
                dropped = parcel
        if dropped:
            log.warning("Not sent: %s: too many alerts are waiting", dropped.label)

    def wait(self, seconds: float | None = None) -> bool:
        """Wait for the queues to empty, and return whether they did in time."""
        with self._changed:
            self._changed.wait_for(lambda: not self._queues, EXIT_WAIT_SECONDS if seconds is None else seconds)
            left = [parcel.label for queue in self._queues.values() for parcel in queue]
        for label in left:
            log.warning("Still not sent: %s", label)
        return not left

    def _drain(self, destination: Hashable) -> None:
        with self._changed:
            queue = self._queues[destination]
        while True:
            try:
                fault = queue[0].send()
            except BaseException as error:  # A callback may call sys.exit. The error's text may hold a URL.
                fault = f"sending raised {type(error).__name__}"
            if fault:
                log.warning("Not sent: %s: %s", queue[0].label, fault)
            with self._changed:
                del queue[0]
                if not queue:
                    del self._queues[destination]
                    self._changed.notify_all()
                    return


OUTBOX = Outbox()
atexit.register(OUTBOX.wait)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=OUTBOX.reset)  # A child has the queues without their threads.
