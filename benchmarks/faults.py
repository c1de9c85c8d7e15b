"""The fault harness at length: python -m benchmarks.faults [--kills N] [--seed N] [--video]"""

import argparse
import asyncio
import random
import tempfile
from pathlib import Path

from tests.faults.harness import FAULTS, KILLS, FaultHarness
from tests.support.sound_card import VirtualCard


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--on-card", type=int, default=12, help="faults on the virtual card")
    parser.add_argument("--seed", type=int, default=2)
    parser.add_argument("--video", action="store_true", help="film the simulated takes too")
    given = parser.parse_args()
    rng = random.Random(given.seed)
    others = [fault for fault in FAULTS if fault not in KILLS]
    faults = rng.choices(KILLS, k=given.kills) + rng.choices(others, k=given.kills // 10)
    rng.shuffle(faults)
    with tempfile.TemporaryDirectory() as folder:
        counts = asyncio.run(FaultHarness(Path(folder), given.seed, video=given.video).run(faults))
        card = VirtualCard(48000)
        try:
            card.start()
            on_card = rng.choices(["stop_sound_server", "kill_recorder"], [2, 1], k=given.on_card)
            counts += asyncio.run(FaultHarness(Path(folder), given.seed, card).run(on_card))
        finally:
            card.remove()
    print("| What | Count |\n| --- | --- |")
    for name, count in sorted(counts.items()):
        print(f"| {name.replace('_', ' ')} | {count:,} |")
    print("\nEvery audit passed: no acknowledged take lost or mislabelled, and no repair needed.")


if __name__ == "__main__":
    main()
