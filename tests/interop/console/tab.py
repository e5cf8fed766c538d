"""A browser tab on the console, which notes every error and every request that strays."""

from typing import Any

from playwright.sync_api import ConsoleMessage, Locator, Page, Request, expect

# What Chromium itself logs about a broker that is stopping, stopped or starting.
OUTAGE = ("net::ERR_", "status of 503")
REFRESH = "import('./console/shell/resource.js').then((it) => it.refreshAll())"


class Tab:
    def __init__(self, page: Page, base: str) -> None:
        self.page = page
        self.main = page.get_by_role("main")
        self.dialog = page.get_by_role("dialog")
        self.requests: list[str] = []
        self.problems: list[str] = []
        self._base = base
        self._tolerated: list[str] = []
        page.on("console", self._note_message)
        page.on("request", self._note_request)
        page.on("pageerror", lambda error: self.problems.append(str(error)))

    def go(self, address: str) -> None:
        """Opens what follows `#/`, and waits for its data."""
        self.page.goto(f"{self._base}/#/{address}")
        self.page.evaluate("new Promise(requestAnimationFrame)")
        expect(self.main.get_by_role("heading", level=1)).to_be_visible()
        expect(self.main.get_by_text("Loading…")).to_have_count(0)

    def refresh(self) -> None:
        """Has the page ask for its data now, and not at its next turn."""
        self.page.evaluate(REFRESH)

    def tolerate(self, *failures: str) -> None:
        """Chromium logs each failed request as an error, even one that the page deals with."""
        self._tolerated += failures

    def click(self, name: str, role: Any = "button") -> None:
        self._front().get_by_role(role, name=name, exact=True).click()

    def fill(self, label: str, text: str) -> None:
        fields = self._front().locator("input, textarea")
        fields.and_(self.page.get_by_label(label, exact=True)).fill(text)

    def choose(self, label: str, option: str) -> None:
        self._front().get_by_role("combobox", name=label).select_option(label=option)

    def card(self, title: str) -> Locator:
        return self.main.get_by_role("region", name=title, exact=True)

    def rows(self, card: str | None = None) -> Locator:
        return (self.card(card) if card else self.main).locator("tbody tr")

    def shows(self, *texts: str) -> None:
        for text in texts:
            expect(self.page.locator("body")).to_contain_text(text)

    def _front(self) -> Locator:
        return self.dialog if self.dialog.count() else self.page.locator("body")

    def _note_message(self, message: ConsoleMessage) -> None:
        is_failure = message.text.startswith("Failed to load resource")
        is_tolerated = is_failure and any(it in message.text for it in self._tolerated)
        if message.type == "error" and not is_tolerated:
            self.problems.append(f"{message.text} at {message.location['url']}")

    def _note_request(self, request: Request) -> None:
        self.requests.append(request.url)
        if not request.url.startswith(f"{self._base}/"):
            self.problems.append(f"a request to {request.url}")
