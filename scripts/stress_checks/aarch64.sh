# shellcheck shell=bash
# Cross-compiles reconq::queue for AArch64, and runs its tests under qemu-user. The emulator keeps
# the host's memory order, so this checks portability and not weak memory.
# shellcheck disable=SC2154 # scripts/stress sets root, jobs, long and seed.

aarch64_build=$root/build/aarch64

# Emulated, these take minutes, so only a long run has them.
aarch64_slow=(
  Model.AgreesOverAMillionOperationsWithEveryOption
  ScheduleRace.TwoCallsOnOneKeyLoseNothingUnderACap
  ScheduleRace.TwoCallsOnOneKeyLoseNothingUnderDebounceAndWait
)

build_aarch64() {
  require library aarch64
  local source=$root/stress/aarch64 cache=$aarch64_build/CMakeCache.txt output
  # CMake refuses a cache that was made before the checkout was moved or copied.
  grep -Fqxs "CMAKE_HOME_DIRECTORY:INTERNAL=$source" "$cache" || rm -rf -- "$aarch64_build"
  # The flags in the environment are for the host's compiler.
  if ! output=$(CXXFLAGS='' LDFLAGS='' cmake -S "$source" -B "$aarch64_build" -G Ninja \
    --toolchain "$root/cmake/aarch64-linux-gnu.cmake" --no-warn-unused-cli \
    -DCMAKE_BUILD_TYPE=Release -DCMAKE_CXX_SCAN_FOR_MODULES=OFF </dev/null 2>&1); then
    printf '%s\n' "$output" >&2
    die "aarch64: CMake could not configure the cross build"
  fi
  cmake --build "$aarch64_build" --parallel "$jobs" </dev/null >&2 ||
    die "aarch64: the cross build failed"
}

# Runs the tests of a program that match a filter, on a model of processor, and adds to `passed`.
aarch64_test() {
  local cpu=$1 program=$2 filter=$3 log=$aarch64_build/$2.log status=0 count
  local command=(qemu-aarch64 -cpu "$cpu" -L /usr/aarch64-linux-gnu "$aarch64_build/$program"
    "--gtest_filter=$filter" "--gtest_random_seed=$seed")
  timeout 3600 "${command[@]}" >"$log" 2>&1 </dev/null || status=$?
  count=$(sed -n 's/^\[  PASSED  \] \([0-9]*\) test.*/\1/p' "$log")
  if ((status != 0 || ${count:-0} == 0)); then
    # All but the tests that passed, which leaves the last to start if the program died or hung.
    grep -Ev '^(\[(       OK | RUN      |-+)\]|$)' "$log" >&2 || true
    grep '^\[ RUN' "$log" | tail -n 1 >&2 || true
    die "aarch64: $program failed (status $status). Replay it with: ${command[*]@Q}"
  fi
  passed=$((passed + count))
}

run_aarch64() {
  local passed=0 filter='*'
  $long || filter=-$(IFS=: && echo "${aarch64_slow[*]}")
  # A Neoverse has atomic instructions. A Cortex-A72 takes the loops of exclusive loads and stores.
  aarch64_test neoverse-n1 queue-tests "$filter"
  aarch64_test cortex-a72 queue-tests-tiny "$filter"
  aarch64_test cortex-a72 internals-tests "$filter"
  echo "aarch64: $passed tests passed under qemu-user, which checks portability and not weak memory"
}
