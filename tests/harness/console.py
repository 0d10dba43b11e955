"""The console in Chromium, and without a browser."""

import os
import re
import shutil
from contextlib import asynccontextmanager
from pathlib import Path

from axe_playwright_python.async_playwright import Axe
from playwright.async_api import async_playwright, expect

from tocsin.operations.sign_ins import make_console_link
from tocsin.schema.console import NewLink
from tocsin.testing.waiting import PATIENCE

MARKUP = """<img src=x onerror=alert(1)><b id=injected>"'&amp;{{ 7*7 }}"""
DESKTOP, PHONE = {"width": 1360, "height": 850}, {"width": 375, "height": 740}
_OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]

expect.set_options(timeout=PATIENCE * 1000)


async def link_for(stack, *roles, tenant="acme", **more):
    link = await make_console_link(await stack.call(tenant), NewLink(roles=list(roles), **more))
    return await stack.services[-1].url() + link.path


async def signed_in(stack, *roles, **more):
    """An httpx client with a session, and `act(path, **fields)`, which posts a form as the script does."""
    client, link = await stack.api(), await link_for(stack, *roles, **more)
    client.headers["origin"] = str(client.base_url).rstrip("/")
    assert (await client.post(link)).status_code == 303
    [token] = set(re.findall(r'name="form_token" value="(\w+)"', (await client.get("/console/nowhere")).text))
    client.act = lambda path, **fields: client.post(
        f"/console{path}", data={"form_token": token, **fields}, headers={"x-console": "1"}
    )
    return client


class Console:
    """One tab. It fails its test for a script's error, a breach of the content policy or a request to another host."""

    def __init__(self, page, base):
        self.page, self.base, self.faults = page, base, []
        page.set_default_timeout(PATIENCE * 1000)
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("console", lambda said: "Content Security Policy" in said.text and self.faults.append(said.text))
        page.on("request", lambda asked: asked.url.startswith("http://127.0.0.1:") or self.faults.append(asked.url))
        page.on("dialog", lambda _dialog: self.faults.append("alert"))

    async def open(self, path):
        response = await self.page.goto(f"{self.base}/console{path}")
        assert response.status == 200, await response.text()

    async def press(self, name, within=None):
        await (within or self.page).get_by_role("button", name=name, exact=True).first.click()

    async def shows(self, text):
        await expect(self.page.locator("body")).to_contain_text(text)

    async def check(self, name):
        """Markup stayed text, axe finds nothing, and a phone need not scroll sideways.

        SCREENSHOTS=DIR keeps pictures, and runs axe on both widths in both themes; otherwise on one theme for each.
        """
        page, folder = self.page, os.environ.get("SCREENSHOTS")
        assert await page.locator("#injected, img[src=x]").count() == 0
        looks = [("phone", PHONE, "dark"), ("desktop", DESKTOP, "light")]
        for width, size, theme in [("phone", PHONE, "light"), ("desktop", DESKTOP, "dark")] * bool(folder) + looks:
            await page.set_viewport_size(size)
            await page.emulate_media(color_scheme=theme)
            if folder:
                await page.screenshot(path=Path(folder, f"{name}-{width}-{theme}.png"), full_page=True)
            found = await Axe().run(page, options={"resultTypes": ["violations"], "iframes": False, "preload": False})
            assert not found.violations_count, f"{name}, {width}, {theme}: {found.generate_report()}"
            assert await page.evaluate("document.documentElement.scrollWidth <= innerWidth"), f"{name} is too wide"


@asynccontextmanager
async def browsing(stack, *roles, **more):
    """Signed in by a link, if there are roles."""
    chromium = shutil.which("chromium")
    assert chromium, "the console's tests need Chromium"
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=chromium, args=_OFFLINE)
        page = await browser.new_page(viewport=DESKTOP, timezone_id="Europe/London", locale="en-GB")
        # Answering the real dialog from outside now and then fails with "No dialog is showing".
        await page.add_init_script("window.confirm = () => true")
        console = Console(page, await stack.services[-1].url())
        if roles:
            await page.goto(await link_for(stack, *roles, **more))
            await console.press("Continue")
            await page.wait_for_url(f"{console.base}/console")
        yield console
        await browser.close()
    assert console.faults == []
