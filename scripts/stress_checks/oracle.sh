# shellcheck shell=bash
# shellcheck disable=SC2154 # scripts/stress sets the variables.
# client-go's workqueue answers seeded random steps, and reconq must give the same answers.

build_oracle() {
  go_is_usable "the comparison with client-go" || return 77
  require library replay tests
  build "$preset" reconq-oracle reconq-oracle-tiny
  (cd "$go_peer" && go_compile build -buildvcs=false -p "$jobs" -o "$programs/" ./cmd/client-go-oracle)
}

run_oracle() {
  local steps=10000000
  if $long; then steps=100000000; fi
  "$programs/client-go-oracle" -seed "$seed" -steps $((steps / 10)) |
    "$programs/reconq-oracle-tiny" - || return
  "$programs/client-go-oracle" -seed "$seed" -steps "$steps" |
    "$programs/reconq-oracle" --all-cases -
}
