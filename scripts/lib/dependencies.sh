# shellcheck shell=bash
# What each job needs from the system, and how to get what is missing.

# Prints a line for each need of a group: how to probe for it, what to probe for, and its Debian
# package.
needs_of() {
  case $1 in
    library)
      local compiler=${CXX:-c++}
      echo "command ${compiler%% *} g++"
      echo "command cmake cmake"
      echo "command ninja ninja-build"
      echo "header concurrentqueue/concurrentqueue.h,concurrentqueue/moodycamel/concurrentqueue.h libconcurrentqueue-dev"
      echo "header xxhash.h libxxhash-dev"
      echo "header oneapi/tbb/task_arena.h libtbb-dev"
      echo "header jemalloc/jemalloc.h libjemalloc-dev"
      ;;
    replay)
      echo "header simdjson.h libsimdjson-dev"
      echo "header zlib.h zlib1g-dev"
      echo "header CLI/CLI.hpp libcli11-dev"
      echo "header nlohmann/json.hpp nlohmann-json3-dev"
      ;;
    tests)
      echo "header gtest/gtest.h libgtest-dev"
      echo "header gmock/gmock.h libgmock-dev"
      echo "header asio.hpp libasio-dev"
      echo "command git git"
      echo "command make make"
      echo "command meson meson"
      echo "command pkg-config pkg-config"
      echo "header zlib.h zlib1g-dev" # prometheus-cpp's pkg-config file requires it.
      echo "header openssl/ssl.h libssl-dev"
      needs_of metrics
      needs_of kube
      ;;
    metrics)
      echo "header prometheus/exposer.h prometheus-cpp-dev"
      echo "header microhttpd.h libmicrohttpd-dev"
      echo "header simdjson.h libsimdjson-dev"
      ;;
    kube)
      echo "header curl/curl.h libcurl4-openssl-dev"
      echo "header simdjson.h libsimdjson-dev"
      echo "header yaml-cpp/yaml.h libyaml-cpp-dev"
      echo "header absl/strings/str_cat.h libabsl-dev"
      echo "header nlohmann/json.hpp nlohmann-json3-dev"
      ;;
    openssl)
      echo "command openssl openssl"
      ;;
    benchmarks)
      echo "header benchmark/benchmark.h libbenchmark-dev"
      echo "header absl/container/flat_hash_map.h libabsl-dev"
      echo "header valgrind/callgrind.h valgrind"
      needs_of metrics
      ;;
    valgrind)
      echo "command valgrind valgrind"
      ;;
    patch)
      echo "command patch patch"
      ;;
    python)
      echo "command python3 python3"
      ;;
    charts)
      echo "python_module matplotlib python3-matplotlib"
      ;;
    gcc)
      echo "command g++ g++"
      ;;
    clang)
      echo "command clang++-19 clang-19"
      ;;
    clang-sanitizers)
      echo "clang_runtime libclang_rt.asan libclang-rt-19-dev"
      echo "command llvm-symbolizer-19 llvm-19"
      ;;
    clang-format)
      echo "command clang-format-19 clang-format-19"
      ;;
    clang-tidy)
      # Earlier versions also search the system's headers, and take twice as long.
      echo "command clang-tidy-22 clang-tidy-22"
      ;;
    shellcheck)
      echo "command shellcheck shellcheck"
      ;;
    spin)
      echo "command spin spin"
      echo "command g++ g++" # For gcc and the C library's headers, which pan needs.
      ;;
    aarch64)
      echo "command aarch64-linux-gnu-g++ g++-aarch64-linux-gnu"
      echo "command qemu-aarch64 qemu-user"
      echo "file /usr/src/googletest/googletest/src/gtest-all.cc googletest"
      ;;
    venv)
      echo "python_module ensurepip python3-venv"
      ;;
    *) die "unknown group of dependencies: $1" ;;
  esac
}

have_command() { command -v "$1" >/dev/null; }

have_file() { [[ -f $1 ]]; }

# Takes the names that a header goes by, with commas between them.
have_header() {
  local name
  for name in ${1//,/ }; do
    # shellcheck disable=SC2086 # CXX and CXXFLAGS may each hold several words.
    ${CXX:-c++} ${CXXFLAGS:-} -E -x c++ - >/dev/null 2>&1 <<PROBE && return 0
#if !__has_include(<$name>)
#error missing
#endif
PROBE
  done
  return 1
}

have_clang_runtime() {
  local directory
  directory=$(clang++-19 -print-resource-dir 2>/dev/null) &&
    compgen -G "$directory/lib/*/$1*" >/dev/null
}

have_python_module() { python3 -c "import $1" 2>/dev/null; }

# Prints "package name" for each need of these groups that is not met.
missing_from() {
  local group needs probe name package
  for group in "$@"; do
    needs=$(needs_of "$group") || exit
    while read -r probe name package; do
      "have_$probe" "$name" </dev/null || echo "$package ${name%%,*}"
    done <<<"$needs"
  done
}

die_of_missing() {
  local reason=$1 missing=$2 package name
  say "$reason. These are missing:"
  while read -r package name; do
    printf '  %-36s (Debian package %s)\n' "$name" "$package" >&2
  done <<<"$missing"
  exit 1
}

is_debian_like() {
  have_command apt-get && grep -Eqs '^ID(_LIKE)?=.*(debian|ubuntu)' /etc/os-release
}

# Installs whatever these groups need and the machine lacks. Leaves stdin and stdout alone.
require() {
  local missing
  missing=$(missing_from "$@")
  [[ -n $missing ]] || return 0
  is_debian_like || die_of_missing "packages are installed only on Debian and Ubuntu" "$missing"

  # The lock timeout waits out the unattended upgrade that a machine runs after its first boot.
  local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q -y -o DPkg::Lock::Timeout=300)
  if [[ $(id -u) != 0 ]]; then
    have_command sudo || die_of_missing "installing packages needs root or sudo" "$missing"
    apt=(sudo "${apt[@]}")
  fi
  local packages
  mapfile -t packages < <(cut -d' ' -f1 <<<"$missing" | sort -u)
  say "installing ${packages[*]}"
  # One unreachable source fails the update, though the others may have all that we need.
  "${apt[@]}" update </dev/null >&2 || say "apt-get update failed; trying the lists at hand"
  "${apt[@]}" install --no-install-recommends --no-upgrade "${packages[@]}" </dev/null >&2 ||
    die_of_missing "apt-get install failed" "$missing"

  hash -r
  missing=$(missing_from "$@")
  [[ -z $missing ]] || die_of_missing "installing the packages did not help" "$missing"
}

# Puts promtool in build/tools, unless the machine has one. Its package is only unpacked, because
# installing it would start a Prometheus server.
require_promtool() {
  local tools=$1/build/tools
  if have_command promtool || [[ -x $tools/promtool ]]; then return; fi
  is_debian_like || die_of_missing "packages are fetched only on Debian and Ubuntu" "prometheus promtool"
  say "unpacking promtool"
  local scratch=$tools/prometheus
  rm -rf -- "$scratch" && mkdir -p "$scratch/lists/partial"
  (
    cd "$scratch" || exit
    # Lists of our own need no root, and are never out of date.
    local apt=(apt-get -qq -o "Dir::State::Lists=$scratch/lists" -o "Dir::Cache=$scratch")
    "${apt[@]}" update || say "apt-get update failed; trying the lists at hand"
    "${apt[@]}" download prometheus && dpkg-deb --extract prometheus_*.deb .
  ) </dev/null >&2 || die_of_missing "apt-get download failed" "prometheus promtool"
  mv "$scratch/usr/bin/promtool" "$tools/"
  rm -rf -- "$scratch"
}

# Exports KUBEBUILDER_ASSETS, unless PATH has both servers. Installs them in build/kube if need be.
require_kube_servers() {
  local prefix=$1/build/kube packages=(kubernetes-server=1.34.3 etcd=3.4.16) program
  if [[ -n ${KUBEBUILDER_ASSETS:-} ]]; then
    for program in kube-apiserver etcd; do
      [[ -x $KUBEBUILDER_ASSETS/$program ]] ||
        die "KUBEBUILDER_ASSETS is $KUBEBUILDER_ASSETS, which has no $program"
    done
    # The tests run in another directory.
    KUBEBUILDER_ASSETS=$(realpath -- "$KUBEBUILDER_ASSETS")
    return
  fi
  if have_command kube-apiserver && have_command etcd; then return; fi

  if [[ $(cat "$prefix/installed.txt" 2>/dev/null) != "${packages[*]}" ]]; then
    have_command micromamba || die "these tests need kube-apiserver and etcd. Either:
  put both on PATH, or name their directory in KUBEBUILDER_ASSETS, as \`setup-envtest use -p env\` does;
  or install micromamba, with which this script gets conda-forge's ${packages[*]}"
    say "installing ${packages[*]} in build/kube"
    rm -rf -- "$prefix"
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
      "${packages[@]}" </dev/null >&2 || die "micromamba could not install ${packages[*]}"
    echo "${packages[*]}" >"$prefix/installed.txt"
  fi
  export KUBEBUILDER_ASSETS=$prefix/bin
}
