"""Runs the locust scenario against a new gateway on loopback, and checks that the ledger balances.

make load ARGS="--users 1000 --run-time 2m"      any of locust's options
"""

import asyncio
import sys
import tempfile
from pathlib import Path

import aiohttp

from loadtest import workload
from loadtest.rig import ADMIN_TOKEN, Gateway, Sink, until

LOCUST = (
    *(sys.executable, "-m", "locust", "-f", str(Path(__file__).with_name("locustfile.py"))),
    *("--headless", "--only-summary", "--users", "400", "--spawn-rate", "100", "--run-time", "30s"),
    *("--stop-timeout", "5"),
)


async def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        async with (
            Sink() as sink,
            Gateway(Path(scratch), sink, workload.plan()) as gateway,
            aiohttp.ClientSession(headers={"Authorization": f"Bearer {ADMIN_TOKEN}"}) as http,
        ):
            locust = await asyncio.create_subprocess_exec(*LOCUST, *sys.argv[1:], "-H", gateway.url)
            failed = await locust.wait()
            ledger = await (await http.get(f"{gateway.admin_url}/v2/ledger")).json()
            await until(lambda: sink.count >= ledger["accepted"], 60)
            counts = ("received", "accepted", "duplicate", "violating")
            print(", ".join(f"{ledger[c]:,} {c}" for c in counts), f"and {sink.count:,} delivered")
            print(f"{gateway.cpu_seconds():.1f} s of processor, {gateway.resident_mb():.0f} MB")
    return int(failed or sink.count != ledger["accepted"])


if __name__ == "__main__":
    sys.exit(asyncio.run(main()))
