"""Browsers that can reach no network. Selenium is given every path, so it downloads nothing."""

import os
import shutil

import pytest


def programs(monkeypatch, browser, driver):
    found = shutil.which(browser) or shutil.which(f"{browser}-esr"), shutil.which(driver)
    if not all(found):
        pytest.skip(f"needs {browser} and {driver} on the PATH")
    monkeypatch.setenv("no_proxy", "localhost,127.0.0.1")
    monkeypatch.setenv("SE_OFFLINE", "true")
    return found


def chromium(monkeypatch, downloads, bidi=False):
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location, driver = programs(monkeypatch, "chromium", "chromedriver")
    options.enable_bidi = bidi
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync no-proxy-server window-size=1280,900"
    if os.geteuid() == 0:
        flags += " no-sandbox"
    for flag in flags.split():
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    preferences = {
        "download.default_directory": str(downloads),
        "profile.default_content_setting_values.automatic_downloads": 1,
    }
    options.add_experimental_option("prefs", preferences)
    options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
    return webdriver.Chrome(options, webdriver.ChromeService(driver))


def firefox(monkeypatch, downloads, bidi=False):
    from selenium import webdriver

    options = webdriver.FirefoxOptions()
    options.binary_location, driver = programs(monkeypatch, "firefox", "geckodriver")
    options.enable_bidi = bidi
    options.add_argument("--headless")
    monkeypatch.setenv("MOZ_DISABLE_NONLOCAL_CONNECTIONS", "1")
    preferences = {
        "network.dns.disabled": True,
        "network.trr.mode": 5,  # No DNS over HTTPS either.
        "network.proxy.type": 0,
        "network.captive-portal-service.enabled": False,
        "network.connectivity-service.enabled": False,
        "browser.download.folderList": 2,
        "browser.download.dir": str(downloads),
        "browser.download.alwaysOpenPanel": False,
    }
    for name, value in preferences.items():
        options.set_preference(name, value)
    return webdriver.Firefox(options, webdriver.FirefoxService(driver))


@pytest.fixture
def browser(tmp_path, monkeypatch):
    """A new Chromium that downloads into `tmp_path`, and must log no error."""
    with chromium(monkeypatch, tmp_path) as driver:
        yield driver
        assert driver.get_log("browser") == []


@pytest.fixture(scope="module", params=[chromium, firefox], ids=lambda start: start.__name__)
def each_browser(request, tmp_path_factory):
    """Chromium, then Firefox, each started once for a module, with its folder of downloads."""
    downloads = tmp_path_factory.mktemp("downloads")
    with (
        pytest.MonkeyPatch.context() as monkeypatch,
        request.param(monkeypatch, downloads, bidi=True) as driver,
    ):
        yield driver, downloads
