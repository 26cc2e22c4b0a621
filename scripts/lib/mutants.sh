# shellcheck shell=bash
# Planted bugs. Each is a patch in stress/mutants, under a header that says what the bug is, which
# check must fail, and with what message.

field_of() { sed -n "s/^$1: //p" "stress/mutants/$2.patch"; }

all_mutants() { basename --suffix=.patch stress/mutants/*.patch; }

patch_with() { patch --strip=1 --silent --force --fuzz=0 --no-backup-if-mismatch --input="$PWD/stress/mutants/$1.patch" "${@:2}"; }

# A change to the engine must not leave a planted bug behind.
check_mutants_apply() {
  require patch
  local name
  for name in $(all_mutants); do
    patch_with "$name" --dry-run || die "stress/mutants/$name.patch no longer applies"
  done
}

run_mutants() {
  require patch
  local names=("$@") name
  (($# > 0)) || mapfile -t names < <(all_mutants)
  for name in "${names[@]}"; do
    [[ -f stress/mutants/$name.patch ]] || die "there is no stress/mutants/$name.patch"
  done

  local logs=$PWD/build/mutants copy=$PWD/build/mutants/copy
  rm -rf -- "$logs" && mkdir -p "$copy"
  cp -R CMakeLists.txt CMakePresets.json bench cmake engine examples include scripts stress tests "$copy"
  cd "$copy" || exit

  local check passed=' ' missed=() expected
  for name in "${names[@]}"; do
    check=$(field_of Check "$name")
    expected=$(field_of Expect "$name")
    [[ -n $check && -n $expected ]] || die "$name.patch lacks a Check or an Expect line"
    if [[ $passed != *" $check "* ]]; then
      scripts/stress "$check" >"$logs/$check.unpatched.log" 2>&1 ||
        die "$check fails with no planted bug: see $logs/$check.unpatched.log"
      passed+="$check "
    fi

    patch_with "$name"
    if ! scripts/stress "$check" >"$logs/$name.log" 2>&1 && grep -Eq -- "$expected" "$logs/$name.log"; then
      printf '%-28s caught by %-8s %s\n' "$name" "$check" "$(grep -E -m1 -- "$expected" "$logs/$name.log" | cut -c1-140)"
    else
      printf '%-28s MISSED by %-8s see %s\n' "$name" "$check" "$logs/$name.log"
      missed+=("$name")
    fi
    patch_with "$name" --reverse
  done
  ((${#missed[@]} == 0)) || die "planted bugs that were missed: ${missed[*]}"
  step "all ${#names[@]} planted bugs were caught"
}
