# Pathrule Signals. `pathrule signals sdk python` writes this file, and replaces it when run again.
"""No function here raises, and only `flush` waits.

Repeats are counted, not queued, and at most 100 different reports are held.
"""

from __future__ import annotations

import atexit
import http.client
import json
import os
import re
import sys
import threading
import time
import traceback
import urllib.error
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from types import FrameType

_SERVER = "SERVER_URL"
# Where this file is in the repository, which tells the other files' paths from a stack.
_OWN = "OWN_PATH"
_MAX_HELD = 100
_MAX_TEXT = 500
_FLUSH_SECONDS = 2.0
# Also the longest that it keeps a process from exiting.
_TIMEOUT_SECONDS = 1.0
_MAX_PAUSE_SECONDS = 3600.0
_VALUE = re.compile(r"(?<!status )(?<!HTTP )(?<!code )(?<![\w.+-])[\w.+-]*[\d@][\w.@-]*")

_FILE = os.path.abspath(__file__).replace("\\", "/")


class _Reporter:
    def __init__(self, key: str, release: str | None, server: str) -> None:
        self.key, self.release, self.server = key, release, server
        self.top = _FILE[: -len(_OWN)] if _FILE.endswith(_OWN) else os.getcwd().replace("\\", "/")
        # Reentrant, since a signal handler may report while its thread holds it.
        self.lock = threading.RLock()
        self.held: dict[tuple[str, ...], tuple[dict[str, str], int]] = {}
        self.owes_greeting, self.failures, self.paused_until = bool(release), 0, 0.0
        self.wake, self.sent = threading.Event(), threading.Event()
        threading.Thread(target=self.run, name="pathrule-signals", daemon=True).start()

    def add(self, report: dict[str, str], count: int) -> None:
        key = (report["kind"], report["name"], report["path"], _VALUE.sub("", report["message"]))
        with self.lock:
            first, before = self.held.get(key, (report, 0))
            if before or len(self.held) < _MAX_HELD:
                self.held[key] = (first, before + count)

    def path_in(self, frames: list[FrameType]) -> str:
        """The first frame that is in the repository."""
        for frame in frames:
            file = frame.f_code.co_filename
            file = "" if file.startswith("<") else os.path.abspath(file).replace("\\", "/")
            if file.startswith(self.top + "/") and file != _FILE and "-packages/" not in file:
                return file[len(self.top) :]
        return ""

    def run(self) -> None:
        while True:
            self.wake.wait(_FLUSH_SECONDS)
            with self.lock:
                self.wake.clear()
                sent, self.sent = self.sent, threading.Event()
            with suppress(Exception):
                self.send()
            sent.set()

    def send(self) -> None:
        if time.monotonic() < self.paused_until or not (self.held or self.owes_greeting):
            return
        with self.lock:
            reports, self.held = list(self.held.values()), {}
        body = {"release": self.release, "signals": [{**one, "count": count} for one, count in reports]}
        headers = {"authorization": f"Bearer {self.key}", "content-type": "application/json"}
        request = urllib.request.Request(f"{self.server}/ingest", json.dumps(body).encode(), headers)
        is_taken, may_have_arrived, asked = False, False, ""
        try:
            urllib.request.urlopen(request, timeout=5 * _TIMEOUT_SECONDS).close()
            is_taken = True
        except urllib.error.HTTPError as refusal:
            # One that is refused as malformed would be refused again.
            is_taken, asked = refusal.code in (400, 413), refusal.headers.get("retry-after", "")
            refusal.close()
        except (OSError, http.client.HTTPException) as error:
            may_have_arrived = not isinstance(error, urllib.error.URLError)
        self.failures = 0 if is_taken else self.failures + 1
        if is_taken:
            self.owes_greeting = False
            return
        pause = float(asked) if asked.isdigit() else _FLUSH_SECONDS * 2 ** min(self.failures - 1, 7)
        self.paused_until = time.monotonic() + min(pause, _MAX_PAUSE_SECONDS)
        for one, count in [] if may_have_arrived else reports:
            self.add(one, count)


_settings: tuple[str, str | None, str] | None = None
# By process, since a fork has no thread and must not send its parent's reports again.
_reporters: dict[int, _Reporter] = {}


def _reporter() -> _Reporter | None:
    if _settings and os.getpid() not in _reporters:
        _reporters.setdefault(os.getpid(), _Reporter(*_settings))
        # A child of `multiprocessing` exits without running `atexit`.
        if util := sys.modules.get("multiprocessing.util"):
            util.Finalize(None, flush, exitpriority=0)
    return _reporters.get(os.getpid())


def init(key: str | None = None, release: str | None = None, server: str = _SERVER) -> None:
    """Call it once, at the start. The defaults are PATHRULE_SIGNALS_KEY and PATHRULE_RELEASE.

    Without a key, everything does nothing.
    """
    global _settings
    with suppress(Exception):
        key, release = key or os.getenv("PATHRULE_SIGNALS_KEY"), release or os.getenv("PATHRULE_RELEASE")
        _settings = (key, str(release) if release else None, server) if key else None
        _reporter()


def capture_error(error: BaseException | None = None, *, path: str | None = None) -> None:
    """The default is the exception that is being handled. `path` is from the top of the repository."""
    raised = sys.exc_info()[1] if error is None else error
    _hold("error", path, lambda: (type(raised).__name__, raised), raised)


def capture_event(name: str, message: str = "", *, path: str | None = None) -> None:
    _hold("event", path, lambda: (name, message))


def capture_feedback(text: str, *, path: str | None = None) -> None:
    _hold("feedback", path, lambda: ("", text))


def ok(*, path: str | None = None) -> None:
    """Says that the code here has worked, which is the evidence for a fix."""
    _hold("ok", path, lambda: ("", ""))


@atexit.register
def flush() -> None:
    """Waits up to a second for what is held to be sent. Call it at the end of a serverless call."""
    with suppress(Exception):
        reporter = _reporters[os.getpid()]
        with reporter.lock:
            sent = reporter.sent
            reporter.wake.set()
        sent.wait(_TIMEOUT_SECONDS)


def _hold(
    kind: str, path: str | None, describe: Callable[[], tuple[object, object]], raised: object = None
) -> None:
    with suppress(Exception):
        reporter = _reporter()
        if reporter is None:
            return
        if path is None:
            inner = [frame for frame, _ in traceback.walk_tb(getattr(raised, "__traceback__", None))]
            outer = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
            path = reporter.path_in(inner[::-1] + outer)
        # A lone surrogate is not valid JSON.
        texts = [str(text)[:_MAX_TEXT].encode(errors="replace").decode() for text in (*describe(), path)]
        reporter.add({"kind": kind, "name": texts[0], "message": texts[1], "path": texts[2]}, 1)
