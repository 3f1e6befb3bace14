"""Drives a headless Chromium by its DevTools protocol, over a pair of pipes, so that touches and keys are real ones."""

import json
import os
import subprocess
import threading
from pathlib import Path

FLAGS = (
    "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update "
    "disable-sync remote-debugging-pipe disable-features=BackForwardCache"  # so that Back loads the page again
)
PATIENCE_S = 600  # after which a browser that hangs is ended
PHONE, DESKTOP = 360, 1280


class Chromium:
    """One tab. `events` holds all that the browser has reported since the page was opened."""

    def __init__(self, folder: Path):
        self.folder, self.events, self._unread, self._session = folder, [], b"", {}
        command = ["chromium", *(f"--{flag}" for flag in FLAGS.split()), f"--user-data-dir={folder / 'profile'}"]
        command += ["--no-sandbox"] * (os.geteuid() == 0) + ["--host-resolver-rules=MAP * ~NOTFOUND"]
        redirected = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *command]
        self._process = subprocess.Popen(redirected, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self._watchdog = threading.Timer(PATIENCE_S, self._process.kill)
        self._watchdog.start()
        tab = self.send("Target.createTarget", url="about:blank")
        self._session = self.send("Target.attachToTarget", flatten=True, **tab)
        for domain in ("Page", "Runtime", "Log"):
            self.send(f"{domain}.enable")

    def close(self):
        self._watchdog.cancel()
        self._process.communicate(b'{"id": 0, "method": "Browser.close"}\0', timeout=60)

    def send(self, method, **params):
        self._process.stdin.write(
            json.dumps({"id": 1, "method": method, "params": params} | self._session).encode() + b"\0"
        )
        while "id" not in (message := self._receive()):
            pass
        assert "error" not in message, message
        return message["result"]

    def _receive(self):
        while b"\0" not in self._unread:
            chunk = self._process.stdout.read(1 << 20)
            assert chunk, "Chromium has ended"
            self._unread += chunk
        text, _, self._unread = self._unread.partition(b"\0")
        message = json.loads(text)
        if "id" not in message:
            self.events.append(message)
        return message

    def _load(self, method, **params):
        start = len(self.events)
        self.send(method, **params)
        while not any(event["method"] == "Page.loadEventFired" for event in self.events[start:]):
            self._receive()
        self.settle()

    def open(self, page, width=DESKTOP):
        """Shows the HTML. At a phone's width, the screen is a touch screen."""
        file = self.folder / f"{hash(page)}.html"
        file.write_text(page)
        self.resize(width)
        self.send("Emulation.setTouchEmulationEnabled", enabled=width == PHONE)
        self.events = []
        self._load("Page.navigate", url=file.as_uri())

    def resize(self, width, height=800):
        self.send("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def leave_and_come_back(self):
        self._load("Page.navigate", url="data:text/html,elsewhere")
        history = self.send("Page.getNavigationHistory")
        self._load("Page.navigateToHistoryEntry", entryId=history["entries"][history["currentIndex"] - 1]["id"])

    def evaluate(self, expression):
        """The value of JavaScript, awaited if it is a promise."""
        reply = self.send("Runtime.evaluate", expression=expression, awaitPromise=True, returnByValue=True)
        assert "exceptionDetails" not in reply, reply["exceptionDetails"]
        return reply["result"].get("value")

    def settle(self):
        """Waits until what is pending has been drawn."""
        self.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def press(self, key, code):
        text = "\r" if key == "Enter" else ""
        self.send("Input.dispatchKeyEvent", type="keyDown", key=key, windowsVirtualKeyCode=code, text=text)
        self.send("Input.dispatchKeyEvent", type="keyUp", key=key, windowsVirtualKeyCode=code)

    def drag(self, x, y, right, down, by):
        """Drags a finger ("touch") or the "mouse" from a place in the window."""
        places = [{"x": x + right * step / 4, "y": y + down * step / 4} for step in range(5)]
        if by == "touch":
            for kind, place in zip(("Start", "Move", "Move", "Move", "End"), places, strict=True):
                self.send("Input.dispatchTouchEvent", type=f"touch{kind}", touchPoints=[place])
        else:
            for kind, place in zip(("Pressed", "Moved", "Moved", "Moved", "Released"), places, strict=True):
                self.send("Input.dispatchMouseEvent", type=f"mouse{kind}", button="left", clickCount=1, **place)
        self.settle()

    def complaints(self):
        """Errors, warnings, and anything else in the console."""
        kinds = "Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"
        return [event["params"] for event in self.events if event["method"] in kinds]
