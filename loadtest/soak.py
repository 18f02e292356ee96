"""Runs a gateway on loopback under load and mishaps, then checks what it promised.

make soak ARGS="--minutes 60 --rate 10000"

The data folder is on a tmpfs in a private mount namespace, or on the small file system that
--folder names. Kills and the full disk come in the first half, so that one process lives through
the second, where a leak has time to show.
"""

import argparse
import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import uvloop

from loadtest import workload
from loadtest.bench import requests
from loadtest.rig import Gateway, until
from loadtest.scenario import LOCUST
from loadtest.stresses import BATCH, IdSink, Stresses, hashed

LARGEST_DISK = 8e9  # it gets filled, so it must not be one that anything else needs
MEMORY_SLACK, WAL_SLACK = (1.1, 20), (1.25, 8)  # a factor, and megabytes on top


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--rate", type=int, default=4000, help="events a second, in batches")
    parser.add_argument("--users", type=int, default=50, help="locust's")
    parser.add_argument("--disk-mb", type=int, default=400, help="the size of the tmpfs")
    parser.add_argument("--folder", type=Path, help="a small file system's root, which gets filled")
    args = parser.parse_args()
    if args.minutes < 1 or min(args.rate, args.users, args.disk_mb) < 1:
        parser.error("--minutes, --rate, --users and --disk-mb are each at least 1")
    if args.folder and not (
        args.folder.is_mount() and shutil.disk_usage(args.folder).total <= LARGEST_DISK
    ):
        parser.error("--folder gets filled, so it must be the root of a file system of up to 8 GB")
    return args


def again_on_a_tmpfs(megabytes: int) -> int:
    with tempfile.TemporaryDirectory() as folder:
        script = f'mount -t tmpfs -o size={megabytes}m tmpfs "$0" && exec "$@"'
        mounted = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, folder]
        try:
            refusal = subprocess.run([*mounted, "true"], capture_output=True, text=True)
            cause = refusal.returncode and (refusal.stderr.strip() or "it was refused")
        except FileNotFoundError:
            cause = "there is no unshare"
        if cause:
            sys.exit(f"cannot mount a tmpfs ({cause}); name a small file system with --folder")
        again = [sys.executable, "-m", "loadtest.soak", *sys.argv[1:], "--folder", folder]
        return subprocess.call([*mounted, *again])


async def run(stresses: Stresses, args: argparse.Namespace, acked_file: Path) -> None:
    seconds, gateway = args.minutes * 60, stresses.gateway
    pool = requests(BATCH, 1, 0.05)
    with (gateway.folder / "locust.log").open("wb") as log:
        locust = await asyncio.create_subprocess_exec(
            *(*LOCUST, "-H", gateway.url, "--users", str(args.users)),
            *("--run-time", f"{seconds:.0f}s", "--exit-code-on-error", "0"),
            env=os.environ | {"ACKNOWLEDGED_FILE": str(acked_file)},
            stdout=log,
            stderr=log,
        )
    try:
        async with asyncio.TaskGroup() as group:
            endless = [group.create_task(work) for work in stresses.endless(pool, args.rate)]
            await stresses.mishaps(seconds)
            for task in endless:
                task.cancel()
        await locust.wait()
    finally:
        if locust.returncode is None:
            locust.kill()
    stresses.sink.status = 200


def is_flat(what: str, before: float, after: float, slack: tuple[float, int]) -> tuple[str, bool]:
    told = f"{what} is flat: {before:.0f} MB, then {after:.0f} MB"
    return told, after <= before * slack[0] + slack[1]


async def judge(stresses: Stresses, by_locust: np.ndarray) -> dict[str, bool]:
    async with stresses.gateway.admin() as admin:
        for _ in range(600):
            ledger = await (await admin.get("/v2/ledger")).json()
            if not (fates := ledger["destinations"]["sink"])["pending"]:
                break
            await asyncio.sleep(0.3)
    sink, done, accepted = stresses.sink, stresses.done, ledger["accepted"]
    await until(lambda: len(sink.ids) >= accepted, 5)
    acked, delivered = np.union1d(stresses.acked, by_locust), np.unique(sink.ids)
    lost = len(np.setdiff1d(acked, delivered, assume_unique=True))
    outcomes = {key: ledger[key] for key in ("accepted", "duplicate", "dropped", "rejected")}
    _, before, after = np.array_split(np.array(stresses.samples), 3)  # the first is the warm-up
    print(", ".join(f"{count:,} {what}" for what, count in sorted(done.items())))
    needed = ("edits", "scans", "lookups", "outages", "kills", "503s on a full disk")
    return dict(
        [
            (f"{lost:,} of {len(acked):,} acknowledged events are lost", not lost),
            (
                f"the ledger balances: {ledger['received']:,} received, {outcomes}",
                ledger["received"] == sum(outcomes.values()),
            ),
            (
                f"{fates['delivered']:,} are counted as delivered; the destination got"
                f" {len(delivered):,}, and {len(sink.ids) - len(delivered):,} again",
                len(delivered) <= fates["delivered"] == accepted <= len(sink.ids),
            ),
            # Scans come and go in processes of their own, so memory is judged by its floor.
            is_flat("memory", before[:, 0].min(), after[:, 0].min(), MEMORY_SLACK),
            is_flat("the WALs' size", before[:, 1].max(), after[:, 1].max(), WAL_SLACK),
            (
                "every stress took place",
                bool(len(by_locust) and stresses.acked) and all(done[what] for what in needed),
            ),
            (f"unexpected answers: {dict(stresses.surprises) or 'none'}", not stresses.surprises),
        ]
    )


async def soak(args: argparse.Namespace) -> int:
    scratch = Path(tempfile.mkdtemp(prefix="soak-"))
    print(f"soaking for {args.minutes:g} min; logs are in {scratch} unless it passes", flush=True)
    (acked_file := scratch / "acknowledged").touch()
    with tempfile.TemporaryDirectory(dir=args.folder) as small:
        # The window is full early on, or its growth would look like a leak.
        window = {"max_events": int(args.rate * args.minutes * 15)}
        more = {"data_dir": f"{small}/data", "deduplication": window}
        async with IdSink() as sink, Gateway(scratch, sink, workload.plan(), **more) as gateway:
            await run(stresses := Stresses(gateway, sink, Path(small)), args, acked_file)
            with acked_file.open("rb") as lines:
                by_locust = np.fromiter(hashed(map(bytes.strip, lines)), np.uint64)
            checks = await judge(stresses, by_locust)
    for told, passed in checks.items():
        print("ok  " if passed else "FAIL", told)
    if all(checks.values()):
        shutil.rmtree(scratch)
    return int(not all(checks.values()))


if __name__ == "__main__":
    given = arguments()
    sys.exit(uvloop.run(soak(given)) if given.folder else again_on_a_tmpfs(given.disk_mb))
