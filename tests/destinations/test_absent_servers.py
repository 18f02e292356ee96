"""What `make test` says on a machine without PostgreSQL or SeaweedFS."""

import shutil

import pytest

from loadtest import servers
from tests.destinations.conftest import serve


@pytest.mark.parametrize(
    ("server", "line"),
    [(servers.postgres, "apt-get install postgresql"), (servers.seaweed, "conda-forge seaweedfs")],
)
@pytest.mark.parametrize(("required", "outcome"), [("", pytest.skip), ("1", pytest.fail)])
def test_it_is_skipped_with_its_install_line_but_fails_ci(
    monkeypatch, server, line, required, outcome
):
    monkeypatch.setattr(shutil, "which", lambda *_, **__: None)
    monkeypatch.setenv("REQUIRE_SERVERS", required)

    with pytest.raises((pytest.skip.Exception, pytest.fail.Exception), match=line) as caught:
        next(serve(server))

    assert caught.type is outcome.Exception
