# shellcheck shell=bash disable=SC2154 # scripts/stress sets the variables.
# Churns a window of ever new keys, and watches resident memory. The long run needs 2 GB.

build_soak() {
  require library replay tests
  build "$preset" reconq-soak
}

run_soak() {
  local soak=$programs/reconq-soak
  # Or the host's huge pages, and what jemalloc keeps for a while, would count as the queue's.
  export MALLOC_CONF=thp:never,narenas:1,dirty_decay_ms:0
  if $long; then
    "$soak" integers labelled 10000000 500000000 "$seed"
    "$soak" strings labelled 10000000 500000000 "$seed"
    # From the first tenant on, no get takes the plain path.
    "$soak" integers plain 1000000 50000000 "$seed"
    "$soak" strings plain 1000000 50000000 "$seed"
  else
    "$soak" integers plain 200000 20000000 "$seed"
    "$soak" strings labelled 200000 20000000 "$seed"
  fi
}
