#!/usr/bin/env bash
# Runs a Python script on an emulated x86-64 machine: scripts/measure/on_x86_64.sh SCRIPT
# It needs Debian 12's apt. All that it fetches goes into build/x86-64, and the system is left alone.
set -euo pipefail
project=$(cd "$(dirname "$0")/../.." && pwd)
home=$project/build/x86-64

unpack() { # ARCHITECTURE FOLDER PACKAGE...: with all that they depend on
  local state=$home/apt-$1 folder=$2
  local apt=(apt-get -qq -o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state"
    -o "APT::Architecture=$1" -o "APT::Architectures=$1" -o Debug::NoLocking=1)
  shift 2
  mkdir -p "$state/lists/partial" "$state/archives/partial" "$folder"
  touch "$state/status"
  "${apt[@]}" update
  "${apt[@]}" install --download-only --no-install-recommends --yes "$@"
  for package in "$state"/archives/*.deb; do dpkg-deb --extract "$package" "$folder"; done
}

if [ ! -e "$home/ready" ]; then
  unpack "$(dpkg --print-architecture)" "$home/qemu" qemu-user-static
  unpack amd64 "$home/root" python3.11 libstdc++6
  ln -sf ../lib/x86_64-linux-gnu/ld-linux-x86-64.so.2 "$home/root/lib64/" # Debian's link leads out of the folder
  "$project/.venv/bin/pip" install --quiet --upgrade --target "$home/site" --constraint "$project/constraints.txt" \
    --python-version 3.11 --platform manylinux_2_28_x86_64 --platform manylinux_2_27_x86_64 \
    --platform manylinux2014_x86_64 --only-binary=:all: "$project"
  touch "$home/ready"
fi >&2

# Haswell has fused multiply-add, as Arm does. Without it a network's last digits differ.
PYTHONHOME=$home/root/usr PYTHONPATH=$project:$project/agents:$home/site NUMBA_CACHE_DIR=$home/numba \
  "$home/qemu/usr/bin/qemu-x86_64-static" -cpu Haswell -L "$home/root" "$home/root/usr/bin/python3.11" "$@"
