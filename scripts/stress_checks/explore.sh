# shellcheck shell=bash disable=SC2154 # scripts/stress sets the variables.

build_explore() {
  require library replay tests
  build "$preset" reconq-explore
}

explore_parts() {
  local options=(--seed "$seed")
  if $long; then options+=(--long); fi
  "$programs/reconq-explore" "${options[@]}" "$@"
}

run_explore() { explore_parts pct exhaustive random; }
