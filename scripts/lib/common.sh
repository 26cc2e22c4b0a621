# shellcheck shell=bash
# Sourced by every script. All that it prints goes to stderr, and it never reads stdin.
set -euo pipefail

root=$(CDPATH='' cd -- "$(dirname -- "${BASH_SOURCE[0]}")/../.." && pwd -P)
go_peer=$root/bench/peers/go
rust_peer=$root/bench/peers/rust
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc 2>/dev/null || echo 2)}
# For Go code whose speed does not matter. The lint and the tests share what these flags compile.
# shellcheck disable=SC2034
go_unoptimized=(-buildvcs=false -p "$jobs" -gcflags='all=-N -l -dwarf=false')
# Go's compiler then takes more memory, and much less time.
go_compile() { GOGC=400 go "$@"; }

say() { printf '%s\n' "reconq: $*" >&2; }

step() { say "[$((SECONDS / 60)) min $((SECONDS % 60)) s] $*"; }

# Runs a command in a subshell, and sets $status. Not `command || ...`: `set -e` has no effect inside
# a command whose status is being tested.
status_of() {
  set +e
  (
    set -e
    "$@"
  )
  # shellcheck disable=SC2034
  status=$?
  set -e
}

die() {
  say "$@"
  exit 1
}

# shellcheck source=scripts/lib/dependencies.sh
source "$root/scripts/lib/dependencies.sh"

# Configures a preset of CMakePresets.json, in build/PRESET. Silent unless it fails.
configure() {
  local directory=$root/build/$1
  # CMake refuses a cache that was made before the checkout was moved or copied.
  if [[ -f $directory/CMakeCache.txt ]] &&
    ! grep -Fqx "CMAKE_HOME_DIRECTORY:INTERNAL=$root" "$directory/CMakeCache.txt"; then
    rm -rf -- "$directory"
  fi
  local output
  if ! output=$(cd "$root" && cmake --preset "$1" --no-warn-unused-cli </dev/null 2>&1); then
    printf '%s\n' "$output" >&2
    die "CMake could not configure the preset $1"
  fi
}

# Builds a preset, or only the targets that follow its name.
build() {
  local name=$1 targets=()
  (($# == 1)) || targets=(--target "${@:2}")
  configure "$name"
  (cd "$root" && cmake --build --preset "$name" --parallel "$jobs" "${targets[@]}") </dev/null >&2
}

# Succeeds if Go can build the peers. If not, says why WHAT is skipped.
go_is_usable() {
  local what=$1 needed found
  needed=$(sed -n 's/^go //p' "$go_peer/go.mod")
  if ! have_command go; then
    say "skipped $what: Go $needed or later is not installed"
    return 1
  fi
  # Asked inside the module, a Go that may fetch newer toolchains names the one that it would use.
  found=$(cd "$go_peer" && go env GOVERSION 2>/dev/null) || found=
  if ! printf '%s\n' "go$needed" "$found" | sort --version-sort --check=quiet; then
    say "skipped $what: it needs Go $needed or later, and found ${found:-an older one}"
    return 1
  fi
}

# Succeeds if Rust can build the peer. If not, says why WHAT is skipped.
rust_is_usable() {
  local what=$1 needed found
  needed=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' "$rust_peer/Cargo.toml")
  # rustup's cargo and rustc are on PATH even with no toolchain behind them, so this runs both.
  if ! found=$(cd "$rust_peer" && { cargo --version >/dev/null && rustc --version; } 2>/dev/null); then
    say "skipped $what: Rust $needed or later, with cargo, is not installed"
    return 1
  fi
  read -r _ found _ <<<"$found"
  if ! printf '%s\n' "$needed" "$found" | sort --version-sort --check=quiet; then
    say "skipped $what: it needs Rust $needed or later, and found $found"
    return 1
  fi
}
