"""Measures memory, restart and load times, and the command line: python -m loadtest.limits"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import uvloop

from loadtest import workload
from loadtest.bench import Pool, drive, requests
from loadtest.rig import Gateway, Sink, until

BATCH = 100


async def fill(gateway: Gateway, pool: Pool, events: int) -> tuple[int, int]:
    """Send at least `events` at full load. Returns how many, and the peak of resident megabytes."""
    sent, peak = 0, 0.0
    while sent * BATCH < events:
        sent += len(await drive(gateway.port, pool, 2, 0, sent))
        peak = max(peak, gateway.resident_mb())
    return sent * BATCH, round(peak)


async def start_seconds(gateway: Gateway) -> float:
    started = time.monotonic()
    await gateway.__aenter__()
    return round(time.monotonic() - started, 2)


async def under_load(folder: Path, pool: Pool) -> None:
    async with Sink() as sink, Gateway(folder, sink, workload.plan()) as gateway:
        sent, peak = await fill(gateway, pool, 3_000_000)
        stored = sum(file.stat().st_size for file in (folder / "data").iterdir())
        print(f"{sent:,} events delivered: {peak} MB resident, {stored // sent} bytes each on disk")


async def with_backlog(folder: Path, pool: Pool) -> None:
    async with Sink() as sink, Gateway(folder, sink, workload.plan()) as gateway:
        sink.status = 503
        sent, peak = await fill(gateway, pool, 5_000_000)
        print(f"{sent:,} events pending: {peak} MB resident")
        gateway.kill()
        sink.status = 200
        print(f"restart on that backlog: {await start_seconds(gateway)} s")
        started = time.monotonic()
        if not await until(lambda: sink.count >= sent, 300):
            raise SystemExit(f"only {sink.count:,} arrived")
        rate = sent / (time.monotonic() - started)
        print(f"drained at {rate:,.0f} events a second: {gateway.resident_mb():.0f} MB resident")


async def with_big_plans(folder: Path, _: Pool) -> None:
    for size in (300, 3000):
        (place := folder / str(size)).mkdir()
        gateway = Gateway(place, Sink(), workload.big_plan(size))
        for which in ("first start", "restart"):
            try:
                print(f"{which} with a plan of {size:,} events: {await start_seconds(gateway)} s")
            finally:
                gateway.kill()


async def command_line(folder: Path, _: Pool) -> None:
    def seconds(*arguments: object) -> float:
        started = time.monotonic()
        command = [sys.executable, "-m", "gateway", *map(str, arguments)]
        if subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode > 1:
            raise SystemExit(f"{command} failed")
        return time.monotonic() - started

    print(f"gateway --help: {min(seconds('--help') for _ in range(3)):.2f} s")
    plan, events = folder / "plan.json", folder / "events.jsonl"
    plan.write_text(json.dumps(workload.plan()))
    for count in (100_000, 1_000_000):
        with events.open("w") as file:
            for event, _fault in workload.events(count):
                print(json.dumps(event, ensure_ascii=False, separators=(",", ":")), file=file)
        print(f"gateway check on {count:,}: {count / seconds('check', plan, events):,.0f} a second")


async def main() -> None:
    pool = requests(BATCH, 1, 0.05)
    for measure in (under_load, with_backlog, with_big_plans, command_line):
        if measure.__name__ in (sys.argv[1:] or [measure.__name__]):
            with tempfile.TemporaryDirectory() as scratch:
                await measure(Path(scratch), pool)


if __name__ == "__main__":
    uvloop.run(main())
