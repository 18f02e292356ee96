from tests.catalog.conftest import admin, api  # noqa: F401
