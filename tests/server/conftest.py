import pytest

from tests.server.serving import serving


@pytest.fixture(scope="session")
def address(model_folder):
    with serving("--model", model_folder) as (url, _):
        yield url


@pytest.fixture(scope="session")
def scan(cases):
    return (cases.parent / "scan100.png").read_bytes()
