"""Runs the demo, and takes the pictures in the README and the dashboard's manual: `make screenshots`."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import Page, expect, sync_playwright

IMAGES = Path(__file__).parent / "images"


def take_all(page: Page, address: str) -> None:
    def take(name: str, scheme: str, ready: str) -> None:
        page.emulate_media(color_scheme=scheme)
        page.wait_for_selector(ready)
        page.mouse.move(0, 0)
        page.wait_for_timeout(500)
        page.screenshot(path=IMAGES / f"{name}.png")

    page.goto(address)
    expect(page.locator(".verdict h1")).to_contain_text("2 faults", timeout=120_000)
    take("overview", "dark", "canvas")
    page.goto(f"{address}/#/sensors?network=roads&sensor=east-06&ahead=6")
    take("roads", "light", ".legendtext")
    page.goto(f"{address}/#/alerts?kind=fault")
    page.locator(".summary").first.click()
    take("fault", "dark", ".legendtext")


def main() -> None:
    command = [Path(sys.executable).with_name("nodewake"), "demo", "--seconds", "300", "--http", "127.0.0.1:0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo, sync_playwright() as playwright:
        try:
            address = next(found[1] for line in demo.stdout if (found := re.search(r"is at (\S+)", line)))
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            take_all(browser.new_page(viewport={"width": 1360, "height": 860}), address)
        finally:
            demo.terminate()


if __name__ == "__main__":
    main()
