#!/usr/bin/env bash
# Cargo runs this for rustc and, under the name rustdoc, for rustdoc. It sends a traced package's
# compiler to the instrumented copy and hands it our two crates, so no manifest has to change.
# Not sh, which drops variables such as CARGO_BIN_EXE_my-tool. It keeps to bash 3.2 and POSIX tools.
set -e
tools=${0%/*} root=$BUGQUARRY_TRACE_ROOT copy=$BUGQUARRY_TRACE_COPY
if [ "${0##*/}" = rustdoc ]; then
    rustc=${RUSTC:-rustc} program=("$BUGQUARRY_TRACE_RUSTDOC")
else
    rustc=$1 program=(${BUGQUARRY_TRACE_WRAPPER:+"$BUGQUARRY_TRACE_WRAPPER"} "$1")
    shift
fi
package=${CARGO_MANIFEST_DIR-}/
[[ $package == "$copy"/* ]] && package=$root${package#"$copy"}
if [[ $'\n'$BUGQUARRY_TRACE_PACKAGES$'\n' != *$'\n'"$package"$'\n'* || " $* " != *" --crate-name "* ]]; then
    exec "${program[@]}" "$@" -L "dependency=$tools/lib"
fi

version=$("$rustc" -V) && minor=${version#* 1.} && minor=${minor%%.*}
if [ "$minor" -lt 31 ]; then
    echo "error: tracing needs Rust 1.31 or later, and this is $version. Use a later one." >&2
    exit 1
fi
key=${version//[^0-9a-z]/}
build() {
    rustc_flags=(--edition 2018 --cap-lints allow -C "extra-filename=-$key" --out-dir "$aside")
    RUSTC_BOOTSTRAP=1 "$rustc" "${rustc_flags[@]}" "$@"
}
if [ ! -e "$tools/lib/libbugquarry_trace-$key.rlib" ]; then
    aside=$(mktemp -d "$tools/aside.XXXXXX")
    build "$tools/macro.rs" --crate-name bugquarry_macro --crate-type proc-macro
    build "$tools/runtime.rs" --crate-name bugquarry_trace --crate-type rlib -O \
        --cfg "$([ "$minor" -lt 38 ] && echo before_1_38 || echo modern)"
    for library in "$aside"/libbugquarry_macro* "$aside"/libbugquarry_trace*; do
        ln "$library" "$tools/lib/" 2>/dev/null || true  # Another compiler may have been first.
    done
    rm -rf "$aside"
fi

arguments=()
for word; do
    [[ $word == "$root"/*.rs && $word != "$copy"/* ]] && word=$copy${word#"$root"}
    arguments+=("$word")
done
[[ $PWD/ == "$root"/* && $PWD/ != "$copy"/* ]] && cd "$copy${PWD#"$root"}"
[[ " $* " == *" --cap-lints"* ]] || arguments+=(--cap-lints allow)
[ "${0##*/}" = rustdoc ] || arguments+=(--remap-path-prefix "$copy=$root")
macro=("$tools/lib/libbugquarry_macro-$key".*)
exec "${program[@]}" "${arguments[@]}" -L "dependency=$tools/lib" \
    --extern "bugquarry_macro=${macro[0]}" --extern "bugquarry_trace=$tools/lib/libbugquarry_trace-$key.rlib"
