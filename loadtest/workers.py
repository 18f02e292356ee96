"""One worker beside two, end to end, with the load of bench.py.

    python -m loadtest.workers --batch 100      also --batch 1, --workers 4

Nothing is pinned: the gateway's processes, the load and the destination share all cores. A run
fails unless every request gets a 200 and the destination receives exactly the events sent. The last
line is JSON.
"""

import argparse
import json
import statistics
import tempfile
import time
from pathlib import Path

import uvloop

from loadtest import workload
from loadtest.bench import Pool, drive, load_options, requests
from loadtest.rig import Gateway, Sink, until


async def measure(workers: int, pool: Pool, args: argparse.Namespace) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        async with (
            Sink() as sink,
            Gateway(Path(scratch), sink, workload.plan(), workers=workers) as gateway,
        ):
            before, start = gateway.cpu_seconds(), time.monotonic()
            latencies = await drive(gateway.port, pool, args.seconds, 0)
            acknowledged, memory = len(latencies) * args.batch, gateway.resident_mb()
            await until(lambda: sink.count >= acknowledged, 120)
            cpu = gateway.cpu_seconds() - before
    if sink.count != acknowledged:
        raise SystemExit(f"{workers} workers: sent {acknowledged}, got {sink.count}")
    return {
        "events_per_s": round(acknowledged / (sink.last - start)),
        "events_per_cpu_s": round(acknowledged / cpu),
        "p99_ms": round(statistics.quantiles(latencies, n=100)[98] * 1e3, 1),
        "resident_mb": round(memory),
    }


async def main() -> None:
    parser = load_options(__doc__)
    parser.add_argument("--workers", type=int, default=2, help="to compare with one")
    args = parser.parse_args()
    pool = requests(args.batch, args.seed, args.faulty)
    rounds = []
    for _ in range(args.rounds):
        one, many = [await measure(workers, pool, args) for workers in (1, args.workers)]
        print(f"1: {one}\n{args.workers}: {many}", flush=True)
        rounds.append({key: many[key] / one[key] for key in one})
    ratios = {key: round(statistics.median(r[key] for r in rounds), 2) for key in rounds[0]}
    print(json.dumps({"workers": args.workers, "over_one": ratios}))


if __name__ == "__main__":
    uvloop.run(main())
