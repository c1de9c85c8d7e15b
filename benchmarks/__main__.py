"""Every speed target, side by side: python -m benchmarks"""

import subprocess
import sys

NAMES = "session features echo study commands split models_speed models_start"

for name in NAMES.split():
    print(f"\n## python -m benchmarks.{name}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
