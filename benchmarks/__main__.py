"""Every speed target, side by side: python -m benchmarks"""

import subprocess
import sys

for name in ("session", "features", "echo", "study", "commands", "split", "models_speed"):
    print(f"\n## python -m benchmarks.{name}\n", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
