#!/usr/bin/env bash
# Uses reconq as another project would, from a scratch directory outside the checkout.
# usage: packaging_test.sh CASE SOURCE_DIR BUILD_DIR
set -euo pipefail

source_dir=$2
build_dir=$3
cmake=${CMAKE:-cmake}
cxx=${CXX:-c++}
scratch=$(mktemp -d)
trap 'rm -rf -- "$scratch"' EXIT
prefix="$scratch/moved prefix"
out=$scratch/out

example_output='default/web: reconciled
default/db: not ready
default/db: not ready
default/db: reconciled'

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

readme_example() {
  awk '/^```/ && inside { exit } inside; /^```cpp$/ { inside = 1 }' "$source_dir/README.md"
}

install_and_move() {
  DESTDIR='' "$cmake" --install "$build_dir" --prefix "$scratch/first"
  mv "$scratch/first" "$prefix"
}

install_for_pkg_config() {
  install_and_move
  PKG_CONFIG_PATH=$(find "$prefix" -name pkgconfig)${PKG_CONFIG_PATH:+:$PKG_CONFIG_PATH}
  export PKG_CONFIG_PATH
}

copy_project() {
  rm -rf -- "$scratch/project" "$out"
  cp -R "$source_dir/tests/packaging/$1" "$scratch/project"
  readme_example >"$scratch/project/quick_start.cpp"
}

# usage: configure PROJECT [CMAKE_OPTION...]
configure() {
  copy_project "$1"
  "$cmake" -S "$scratch/project" -B "$out" --no-warn-unused-cli \
    "-DCMAKE_PREFIX_PATH=$prefix" "${@:2}"
}

build() {
  configure "$@"
  "$cmake" --build "$out"
}

# Builds $scratch/program. xargs undoes pkg-config's escaping of the space in the prefix.
# usage: compile_with PACKAGE SOURCE
compile_with() {
  pkg-config --cflags --libs "$1" |
    xargs "$cxx" -std=c++20 -o "$scratch/program" "$source_dir/tests/packaging/$2"
}

# usage: expect_output TEXT COMMAND...
expect_output() {
  local output
  output=$("${@:2}") || fail "$2 exited with status $?"
  diff -u <(echo "$1") <(echo "$output") || fail "$2 printed something else"
}

# usage: expect_refusal MESSAGE [CMAKE_OPTION...]
expect_refusal() {
  local output
  if output=$(configure installed "${@:2}" 2>&1); then fail "find_package accepted ${*:2}"; fi
  # CMake wraps its messages.
  [[ $(tr -s '[:space:]' ' ' <<<"$output") == *"$1"* ]] || fail "no '$1' in: $output"
}

# Hides libraries, as on a machine that lacks them. Package configs are still found.
hide_libraries=("-DCMAKE_FIND_ROOT_PATH=$scratch/nowhere" -DCMAKE_FIND_ROOT_PATH_MODE_LIBRARY=ONLY)
hide_tbb=-DCMAKE_DISABLE_FIND_PACKAGE_TBB=ON
hide_kube_dependencies=(-DCMAKE_DISABLE_FIND_PACKAGE_{CURL,simdjson,yaml-cpp}"=ON")

test_readme_example() {
  diff -u "$source_dir/examples/quick_start.cpp" <(readme_example) ||
    fail "the first cpp block of README.md differs from examples/quick_start.cpp"
}

test_find_package() {
  install_and_move
  build installed "${hide_kube_dependencies[@]}"
  expect_output "$example_output" "$out/quick_start"

  if [[ $WITH_JEMALLOC == 1 ]]; then
    expect_output "$example_output" "$out/quick_start_jemalloc"
    # Only a program that has jemalloc loaded answers this.
    [[ $(MALLOC_CONF=stats_print:true "$out/quick_start_jemalloc" 2>&1) == *jemalloc* ]] ||
      fail "reconq::jemalloc did not bring in jemalloc"
    [[ $(MALLOC_CONF=stats_print:true "$out/quick_start" 2>&1) != *jemalloc* ]] ||
      fail "reconq::reconq changed the program's allocator"
  fi
}

test_no_leaked_paths() {
  install_and_move
  local configs
  mapfile -t configs < <(find "$prefix" -name '*.cmake')
  ((${#configs[@]} > 0)) || fail "no package config was installed"
  local absolute_path_in_property='^ *(INTERFACE|IMPORTED)_.*["; ,:]/'
  if grep -Ei "$absolute_path_in_property|concurrentqueue|moodycamel|xxhash" "${configs[@]}"; then
    fail "the package config depends on the machine that built it"
  fi
  mapfile -t configs < <(find "$prefix" -name '*.pc')
  ((${#configs[@]} > 0)) || fail "no pkg-config file was installed"
  if grep -E '(=| |-[IL])/' "${configs[@]}"; then fail "a pkg-config file has an absolute path"; fi

  local hidden='concurrentqueue|xxhash|tbb|oneapi|jemalloc|prometheus|microhttpd|curl|simdjson|yaml-cpp|absl'
  if grep -REi "#include *<($hidden)" "$prefix" ||
    grep -RE '#include *<nlohmann' --exclude=values.hpp "$prefix"; then
    fail "a public header includes a dependency"
  fi
}

test_version() {
  install_and_move
  configure installed "-DWANTED=$VERSION;EXACT"
  expect_refusal 'compatible with requested version "99"' -DWANTED=99
  configure installed -DWANTED=0.0
}

test_queue_only() {
  install_and_move
  build queue_only "$hide_tbb" "${hide_libraries[@]}"
  expect_output default/web "$out/queue_only"
}

test_missing_component() {
  install_and_move
  expect_refusal "reconq::reconq needs oneTBB" '-DWANTED=COMPONENTS;reconq' "$hide_tbb"
  expect_refusal "reconq::typo is not part of this installation" '-DWANTED=COMPONENTS;typo'
  if [[ $WITH_JEMALLOC == 1 ]]; then
    expect_refusal "reconq::jemalloc needs jemalloc" '-DWANTED=COMPONENTS;jemalloc' \
      "${hide_libraries[@]}"
  fi
}

test_metrics() {
  install_and_move
  build metrics "$hide_tbb"
  [[ $("$out/metrics") == *'workqueue_depth{name="jobs"} 1'* ]] || fail "the scrape has no depth"
  local package
  for package in prometheus-cpp libmicrohttpd simdjson; do
    expect_refusal "reconq::prometheus needs $package" '-DWANTED=COMPONENTS;prometheus' \
      "-DCMAKE_DISABLE_FIND_PACKAGE_$package=ON"
  done
}

write_kubeconfig() {
  cat >"$scratch/kubeconfig" <<'END'
current-context: test
clusters: [{name: test, cluster: {server: "https://127.0.0.1:1"}}]
users: [{name: test, user: {token: test}}]
contexts: [{name: test, context: {cluster: test, user: test, namespace: shop}}]
END
}

test_kube() {
  install_and_move
  build kube
  write_kubeconfig
  expect_output "shop web" "$out/kube" "$scratch/kubeconfig"

  # yaml-cpp 0.7 has only the first of these targets, and 0.8 only the second. If reconq names the
  # wrong one, it may still link, but without the symbol.
  local target
  for target in yaml-cpp yaml-cpp::yaml-cpp; do
    mkdir "$scratch/${#target}"
    cat >"$scratch/${#target}/yaml-cpp-config.cmake" <<END
find_library(yaml_library yaml-cpp REQUIRED)
add_library($target INTERFACE IMPORTED)
target_link_libraries($target INTERFACE \${yaml_library} -Wl,--defsym=through_target_${#target}=1)
END
    "$cmake" "$out" "-Dyaml-cpp_DIR=$scratch/${#target}"
    "$cmake" --build "$out"
    [[ $(nm "$out/kube") == *"through_target_${#target}"* ]] || fail "the target $target was not used"
  done

  local package
  for package in CURL:libcurl simdjson:simdjson yaml-cpp:yaml-cpp TBB:oneTBB absl:Abseil \
    nlohmann_json:nlohmann/json; do
    expect_refusal "reconq::kube needs ${package#*:}" '-DWANTED=COMPONENTS;kube' \
      "-DCMAKE_DISABLE_FIND_PACKAGE_${package%:*}=ON"
  done
}

test_shared_object() {
  install_and_move
  build shared_object
  expect_output 5050 "$out/host" "$out/libplugin.so"
  expect_output $'200000\n200000\n200000' "$out/two_copies"
  expect_output $'200000\n200000\n200000' "$out/two_copies_symbolic"
}

# A compiler that has the C library's headers in a place of its own, and ignores /usr/include.
test_own_sysroot() {
  local flags=-nostdinc directory
  mkdir "$scratch/include"
  ln -s /usr/include/* "$scratch/include"
  rm -f -- "$scratch/include/xxhash.h" "$scratch/include/concurrentqueue"
  while read -r directory; do
    [[ $directory != /usr/include ]] || directory=$scratch/include
    flags+=" -isystem $directory"
  done < <("$cxx" -E -v -x c++ /dev/null 2>&1 | sed -n '/^#include <...>/,/^End/s/^ //p')

  "$cmake" -S "$source_dir" -B "$out" -DCMAKE_BUILD_TYPE=None "-DCMAKE_CXX_FLAGS=$flags" \
    -DRECONQ_BUILD_{TESTS,REPLAY,BENCHMARKS,EXAMPLES,KUBE}=OFF
  "$cmake" --build "$out" --target reconq_queue
  "$cxx" -std=c++20 -pthread "-I$source_dir/include" -o "$scratch/program" \
    "$source_dir/tests/packaging/queue_only/queue_only.cpp" "$out/engine/libreconq_queue.a"
  expect_output default/web "$scratch/program"
}

test_make() {
  install_for_pkg_config
  copy_project make
  make -C "$scratch/project"
  expect_output "$example_output" "$scratch/project/quick_start"
}

test_meson() {
  install_for_pkg_config
  copy_project meson
  # Otherwise Meson could fall back on the CMake package.
  CMAKE=false meson setup "$out" "$scratch/project"
  meson compile -C "$out"
  expect_output "$example_output" "$out/quick_start"
}

test_pkg_config_queue() {
  install_for_pkg_config
  expect_output "$VERSION" pkg-config --modversion reconq-queue
  [[ $(pkg-config --libs reconq-queue) != *-ltbb* ]] || fail "reconq-queue needs oneTBB"
  compile_with reconq-queue queue_only/queue_only.cpp
  expect_output default/web "$scratch/program"
}

test_pkg_config_metrics() {
  install_for_pkg_config
  compile_with reconq-prometheus metrics/metrics.cpp
  [[ $("$scratch/program") == *'workqueue_depth{name="jobs"} 1'* ]] || fail "the scrape has no depth"
}

test_pkg_config_kube() {
  install_for_pkg_config
  compile_with reconq-kube kube/kube.cpp
  write_kubeconfig
  expect_output "shop web" "$scratch/program" "$scratch/kubeconfig"
}

# usage: check_syntax [COMPILER_OPTION...]
check_syntax() {
  LC_ALL=C "$cxx" -std=c++20 -fsyntax-only "-I$source_dir/include" "$@" \
    "$source_dir/tests/packaging/mistakes/mistakes.cpp" 2>&1
}

# usage: expect_one_error MISTAKE MESSAGE
expect_one_error() {
  local output
  if output=$(check_syntax "-D$1"); then fail "$1 compiled"; fi
  [[ $output == *"$2"* ]] || fail "$1: no '$2' in: $output"
  [[ $(grep -c ' error: ' <<<"$output") == 1 ]] || fail "$1: more than one error in: $output"
  # The rest says where: includes, instantiations and quoted source.
  (($(wc -l <<<"$output") <= 15)) || fail "$1: the message is buried in: $output"
}

test_mistakes() {
  check_syntax
  local mistake
  for mistake in NO_CONTEXT NO_RESULT WRONG_KEY BATCH_RESULT; do
    expect_one_error "$mistake" "reconq: a reconciler must be one of Result(KeyView, Context&), void("
  done
  expect_one_error ASYNC_RESULT "reconq: an async reconciler returns void"
  expect_one_error NOT_MOVED "pass it with std::move or std::ref"
  for mistake in QUEUE_HASH CONTROLLER_HASH DISPATCHER_HASH; do
    expect_one_error "$mistake" "reconq: the key needs a hash: specialize std::hash<Key>"
  done
  expect_one_error QUEUE_EQUALITY "reconq: the key needs operator=="
  expect_one_error INFORMER_HASH "reconq: an informer's key needs std::hash<Key> and operator=="
}

test_move_only() {
  install_for_pkg_config
  compile_with reconq move_only/move_only.cpp
  expect_output "$(printf '%s: sum 6, owners 1\n' plain async batch vector)" "$scratch/program"
}

test_fetch_content() {
  # The repository is made from the working tree, which may come from a tarball.
  local repository=$scratch/repository
  mkdir "$repository"
  tar -C "$source_dir" -c --exclude=./.git --exclude=./build --exclude-tag-all=CMakeCache.txt . |
    tar -C "$repository" -x --no-same-owner
  # Neither the user's git settings nor a calling git hook may steer these commands.
  unset "${!GIT_@}"
  export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
  git -C "$repository" init --quiet --initial-branch=main
  git -C "$repository" add .
  git -C "$repository" -c user.name=test -c user.email=test@example.invalid commit --quiet -m test

  build fetched "-DRECONQ_URL=file://$repository" "${hide_kube_dependencies[@]}" \
    -DCMAKE_DISABLE_FIND_PACKAGE_{GTest,benchmark,CLI11,ZLIB}=ON
  expect_output "$example_output" "$out/quick_start"

  "$cmake" --install "$out" --prefix "$prefix"
  [[ ! -e $prefix ]] || fail "reconq installed itself with the project that fetched it"

  # That build had none of reconq::kube's dependencies, so it also shows that the rest installs.
  "$cmake" "$out" -DRECONQ_INSTALL=ON
  "$cmake" --install "$out" --prefix "$prefix"
  local output
  if output=$("$cmake" "$out" -DRECONQ_BUILD_KUBE=REQUIRED 2>&1) || [[ $output != *libcurl* ]]; then
    fail "RECONQ_BUILD_KUBE=REQUIRED did not ask for libcurl: $output"
  fi
  configure installed '-DWANTED=COMPONENTS;reconq' "${hide_kube_dependencies[@]}"
  expect_refusal "reconq::kube is not part of this installation" '-DWANTED=COMPONENTS;kube'
}

"test_$1"
