"""The HTML report in headless Chromium. Screenshots are left in each test's folder."""

import base64
import json
import os
import subprocess

import pytest
from samples import SAMPLES, render

pytestmark = pytest.mark.nightly

OPEN_ALL = "document.querySelectorAll('details').forEach(each => each.open = true)"
STRAY_LABELS = """[...document.querySelectorAll('svg text')].filter(text => {
    const box = text.getBBox(), frame = text.ownerSVGElement.viewBox.baseVal;
    return box.x < 0 || box.y < 0 || box.x + box.width > frame.width
        || box.y + box.height > frame.height;
  }).map(text => text.textContent)"""


class Browser:
    """One tab, driven by the DevTools protocol over a pair of pipes."""

    def __init__(self, commands, answers):
        self.commands, self.answers = commands, answers
        self.unread, self.events, self.session = b"", [], {}
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **tab)
        self.call("Page.enable")
        self.call("Network.enable")

    def receive(self):
        while b"\0" not in self.unread:
            chunk = os.read(self.answers, 1 << 20)
            assert chunk, "Chromium has gone"
            self.unread += chunk
        message, self.unread = self.unread.split(b"\0", 1)
        self.events.append(json.loads(message))
        return self.events[-1]

    def call(self, method, **params):
        request = {"id": 1, "method": method, "params": params, **self.session}
        os.write(self.commands, json.dumps(request).encode() + b"\0")
        while "id" not in (answer := self.receive()):
            pass
        return answer["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event.get("method") == method]

    def open(self, path, width=1100):
        size = dict(width=width, height=900, deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setDeviceMetricsOverride", **size)
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self.receive()

    def value(self, expression):
        result = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in result
        return result["result"].get("value")

    def click(self, selector):
        x, y = self.value(
            f"""{{const element = document.querySelector('{selector}'); element.scrollIntoView();
                  const box = element.getBoundingClientRect(); [box.x + 20, box.y + 10]}}"""
        )
        for step in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=step, x=x, y=y, button="left", clickCount=1)

    def shoot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))


@pytest.fixture
def browser(background, tmp_path):
    flags = [
        "--headless",
        "--no-sandbox",  # Chromium refuses to run as root with its own
        "--remote-debugging-pipe",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-crash-reporter",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={tmp_path / 'profile'}",
    ]
    # It wants its pipes as descriptors 3 and 4.
    launch = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh"]
    process = background(*launch, *flags, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    return Browser(process.stdin.fileno(), process.stdout.fileno())


def test_every_sample_lays_out_and_loads_nothing(browser, shakedown, tmp_path):
    page = tmp_path / "out.html"
    for name, make in SAMPLES.items():
        saved = make()
        render(shakedown, tmp_path, saved, "html")
        for width in (400, 1100):
            browser.open(page, width)
            browser.shoot(tmp_path / f"{name}-{width}.png")
            assert browser.value("document.body.innerText").startswith(
                f"shakedown {saved['tool']}: {saved['verdict']}"
            )
            if name != "hostile":
                assert browser.value("document.body.scrollHeight") < 5000, name
            if name != "many_findings":
                browser.value(OPEN_ALL)
            assert browser.value("document.documentElement.scrollWidth") <= width, name
            assert browser.value(STRAY_LABELS) == [], name
            requests = browser.seen("Network.requestWillBeSent")
            assert [each["request"]["url"] for each in requests] == [page.as_uri()]
            assert browser.value("document.querySelectorAll('script, img, a').length") == 0


def test_a_thousand_findings_unfold_by_clicks(browser, shakedown, tmp_path):
    render(shakedown, tmp_path, SAMPLES["many_findings"](), "html")
    browser.open(tmp_path / "out.html")
    assert browser.value("document.querySelectorAll('.finding').length") == 1000
    steps = [
        ("main > details > summary", "An idle worker"),
        (".finding > summary", "recv_job (worker.py:72)"),
        (".frames summary", "eval_3"),
    ]
    for selector, revealed in steps:
        assert revealed not in browser.value("document.body.innerText")
        browser.click(selector)
        assert revealed in browser.value("document.body.innerText")
