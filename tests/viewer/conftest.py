import pytest

from browser import open_tabs


@pytest.fixture(scope="package")
def tabs():
    """Chromium takes longer to start than most of these modules take to run."""
    yield from open_tabs()
