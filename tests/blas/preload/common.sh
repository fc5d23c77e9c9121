#!/bin/bash
# For the scripts that preload the drop-in under programs that were linked with another BLAS.
sources=$(realpath "$(dirname "$0")")
# shellcheck source=tests/blas/common.sh
. "$sources/../common.sh"

# Usage: compile OUTPUT ARGUMENT... Each library is found at run time where it was at link time.
compile() {
    local argument paths=()
    for argument; do
        if [[ $argument == /*.so* ]]; then paths+=("-Wl,-rpath,$(dirname "$argument")"); fi
    done
    "${CC:-cc}" -O2 -Wl,--no-as-needed -o "$@" "${paths[@]}" -lm -ldl
}

# Usage: build NAME ARGUMENT... Makes caller.c into the program NAME and the plugin NAME.so.
build() {
    compile "$1" "$sources/loader.c" "$sources/caller.c" "${@:2}"
    compile "$1.so" -shared -fPIC "$sources/caller.c" "${@:2}"
}

# Usage: compare WIDTH SERVED COMMAND...
# The command must print the same with the drop-in of that width as without. SERVED says whether
# the drop-in is to compute any of its products, which the log shows.
compare() {
    local preload=$library/libblas${1#32}.so.3 wanted=$2 served=no
    shift 2
    "$@" >alone 2>&1 || fail "$* fails without the drop-in: $(cat alone)"
    LD_PRELOAD=$preload "$@" >preloaded 2>&1 || fail "$* fails under $preload: $(cat preloaded)"
    diff alone preloaded || fail "$* prints something else under $preload"
    LD_PRELOAD=$preload EINKERN_LOG=1 "$@" >/dev/null 2>log
    if grep -q '^einkern: ' log; then served=yes; fi
    [ $served = "$wanted" ] || fail "$* under $preload: served is $served"
    echo "passed under ${preload##*/}: $*"
}

# Usage: try NAME WIDTH ARGUMENT... Runs both forms of a caller under both drop-ins. Only the one
# of its own width is to serve it.
try() {
    local name=$1 width=$2
    build "$name" -DWIDTH="$width" "${@:3}"
    compare "$width" yes "./$name" self
    compare "$width" yes ./loader "./$name.so"
    compare $((96 - width)) no "./$name" self
    compare $((96 - width)) no ./loader "./$name.so"
}

compile loader "$sources/loader.c"
