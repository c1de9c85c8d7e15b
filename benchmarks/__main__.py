"""Every speed figure, beside its baseline. Run it on a quiet machine."""

import argparse
import subprocess
import sys

ALL = [
    *("session", "features", "echo", "study", "validate", "split", "scaling", "commands"),
    *("models_speed", "models_start"),
]
QUICK = ["split", "study --takes 6000", "scaling --takes 6000"]

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("--quick", action="store_true", help="the main ratios, in a few minutes")
for line in QUICK if parser.parse_args().quick else ALL:
    print(f"\n## python -m benchmarks.{line}\n", flush=True)
    subprocess.run([sys.executable, "-m", *f"benchmarks.{line}".split()], check=True)
