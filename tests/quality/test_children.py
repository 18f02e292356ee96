"""A scan's process starts quickly, because it loads nothing that only the server needs."""

import subprocess
import sys

SCANS = ("quality.acceptance", "quality.backtest", "quality.inference", "recovery.rejudging")


def test_scans_load_neither_the_writer_nor_the_catalog_nor_http():
    imports = ", ".join(f"gateway.{name}" for name in SCANS)
    code = f"import sys, {imports}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    assert not {"gateway.store.log", "gateway.catalog.state", "aiohttp", "numpy"} & set(loaded)
