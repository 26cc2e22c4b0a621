# shellcheck shell=bash disable=SC2154 # scripts/stress sets the variables.
# Freezes a real thread inside each call, in the shipped library and in the tiny one.

build_signals() {
  require library replay tests
  build "$preset" reconq-signals reconq-signals-tiny
}

run_signals() {
  # However short the time, each call gets one round.
  local seconds=0
  if $long; then seconds=30; fi
  "$programs/reconq-signals" --seconds "$seconds" --seed "$seed"
  "$programs/reconq-signals-tiny" --seconds "$seconds" --seed "$seed"
}
