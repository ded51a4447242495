#!/bin/sh
# Installs the checkout that it is run in: install.sh VENV EXTRAS
set -eu
python -m venv "$1"
"$1/bin/pip" install --quiet --no-cache-dir --no-compile --constraint constraints.txt ".[$2]"
packages=$("$1/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')

# PyBullet's samples and debugging symbols, and the libraries' own tests, are much of the size and never used.
rm -rf "$packages"/pybullet_data "$packages"/pybullet_envs "$packages"/pybullet_examples "$packages"/pybullet_robots
find "$packages" -maxdepth 1 -name 'pybullet*.so' -exec strip --strip-unneeded {} +
rm -rf "$packages"/onnx/backend/test
for library in numba numpy scipy sklearn; do
  find "$packages/$library" -type d -name tests -prune -exec rm -rf {} +
done
