"""Speed, memory and accuracy, each beside its peer. Run `python -m benchmarks [TOPIC...]`."""

import os

# For us and the peers alike: times are processor time, which idle threads that spin would swell.
os.environ.setdefault("OMP_NUM_THREADS", "1")
