"""Chromium and Firefox as they are installed, without a screen or a network."""

import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.wait import WebDriverWait


def _program(*names):
    """Selenium would download a browser or a driver whose path it is not given."""
    for path in filter(None, map(shutil.which, names)):
        return path
    pytest.skip(f"there is no {names[0]} on the PATH")


def start_chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = _program("chromium", "google-chrome")
    options.enable_bidi = True
    options.add_argument("--headless")
    options.add_argument("--disable-smooth-scrolling")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    if os.geteuid() == 0:  # it does not start as root otherwise
        options.add_argument("--no-sandbox")
    return webdriver.Chrome(options, webdriver.ChromeService(_program("chromedriver")))


def start_firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = _program("firefox-esr", "firefox")
    options.enable_bidi = True
    options.add_argument("--headless")
    options.set_preference("general.smoothScroll", False)
    options.set_preference("network.dns.disabled", True)
    return webdriver.Firefox(options, webdriver.FirefoxService(_program("geckodriver")))


class Tab:
    """A browser's tab, in which elements are named by CSS selectors."""

    def __init__(self, driver, width, height):
        self.driver, self.width, self.height = driver, width, height
        size = dict(width=width, height=height)  # a window cannot be as narrow as a phone
        driver.browsing_context.set_viewport(context=driver.current_window_handle, viewport=size)

    def open(self, address):
        self.driver.get("about:blank")  # or else an address that differs after "#" loads nothing
        self.driver.get(address)
        self.run("window.errors = []; onerror = (message) => { errors.push(message) }")

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def until(self, condition):
        WebDriverWait(self.driver, timeout=60, poll_frequency=0.02).until(lambda _: condition())

    def settle(self):
        """Wait until the page has drawn twice, and so has heard of what came into view."""
        self.driver.execute_async_script(
            "requestAnimationFrame(() => requestAnimationFrame(() => setTimeout(arguments[0])))"
        )

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def each(self, selector, expression):
        """The value of a JavaScript expression for each `node` that the selector finds."""
        script = f"return Array.from(document.querySelectorAll(arguments[0]), node => {expression})"
        return self.run(script, selector)

    def texts(self, selector):
        return [" ".join(text.split()) for text in self.each(selector, "node.innerText")]

    def bounds(self, selector):
        return self.each(selector, "node.getBoundingClientRect().toJSON()")

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()

    def hover(self, selector):
        webdriver.ActionChains(self.driver, duration=0).move_to_element(
            self.find(selector)
        ).perform()
