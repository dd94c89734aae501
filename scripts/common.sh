# shellcheck shell=bash
# Sourced by the other scripts: moves to the top of the checkout, and finds what scripts/setup installed.
set -euo pipefail
cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.."

# Downloads live outside the checkout, so that all of a user's clones share them.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/hipshim
# shellcheck disable=SC2034 # the scripts that source this use it
rocm7=$cache/rocm7 hip714=$cache/hip-7.14
rocm=${ROCM_PATH:-/opt/rocm}
PATH=$cache/rust/bin:$PATH:${CARGO_HOME:-$HOME/.cargo}/bin

say() { printf '==> %s\n' "$*"; }
have() { command -v "$1" >/dev/null; }

die() {
  printf '%s: %s\n' "${0##*/}" "$*" >&2
  exit 1
}

# Prints the comment at the top of the running script, and exits with the given status.
usage() {
  sed -n '/^# shellcheck/q; s/^# //p' "scripts/${0##*/}"
  exit "$1"
}

has_rocm() { [[ -e $rocm/lib/libamdhip64.so ]]; }

# configure DIRECTORY [CMAKE_OPTIONS...]
configure() {
  local generator=()
  if [[ ! -e $1/CMakeCache.txt ]] && have ninja; then generator=(-G Ninja); fi
  CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target} cmake -S . -B "$1" "${generator[@]}" -DBUILD_TESTING=ON "${@:2}"
}

# run_ctest DIRECTORY [CTEST_OPTIONS...]. Every test starts with an empty cache directory.
run_ctest() {
  rm -rf "$1/test-caches"
  ctest --test-dir "$1" --parallel "$(nproc)" --output-on-failure --no-tests=error "${@:2}"
}
