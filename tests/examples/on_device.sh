#!/usr/bin/env bash
# on_device.sh GEMMLET COMMAND... Runs the command, unless `gemmlet devices` lists no $GEMMLET_DEVICE with kernels.
set -euo pipefail
target=$("$1" devices | awk '$1 == ENVIRON["GEMMLET_DEVICE"] { print $2 }')
[[ ${target:-none} != none ]] || { echo "skipped for want of $GEMMLET_DEVICE, or of kernels for it" && exit 77; }
exec "${@:2}"
