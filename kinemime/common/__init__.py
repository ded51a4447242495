"""Utilities that know nothing of bodies or robots. Every other package may import them.

- Compiled code: `jit` has the decorators, `records` the typed state.
  `kernel_compiler`, `kernel_cache` and `stored_kernel` shorten the first run and every later start.
- Mathematics: `geometry` and `cholesky` in kernels, and `batch_geometry` and `spans` on NumPy arrays.
- Files: `atomic_files`, `backups`, `outputs`, `locks`, `folders`, `digests` and `toml_files`.
- Running: `errors`, `progress`, `interrupts`, `clock` and `worker_pool`.
"""
