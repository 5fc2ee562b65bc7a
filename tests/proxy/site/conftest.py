import pytest

from tests.proxy.site.sites import Site


@pytest.fixture
def site():
    with Site() as server:
        yield server
        server.release.set()
