#!/bin/bash
# For the scripts that run Debian's test programs on the drop-in library. Each works in a temporary
# folder, and its first argument is the folder of libblas.so.3.
set -euo pipefail
library=$(realpath "$1")
system=/usr/lib/$(uname -m)-linux-gnu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

fail() {
    echo "$*" >&2
    exit 1
}

# Usage: require_our_library FILE, under the LD_LIBRARY_PATH that it will be loaded with.
require_our_library() {
    [ -e "$1" ] || fail "$1 is not installed"
    [[ $(ldd "$1") == *"=> $library/libblas"* ]] || fail "$1 would not load the BLAS in $library"
}
export system
