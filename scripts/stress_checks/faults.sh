# shellcheck shell=bash disable=SC2154 # scripts/stress sets long, preset, programs and seed.

build_faults() {
  require library tests
  build "$preset" reconq-faults reconq-faults-release
}

run_faults() {
  local arguments=(--seed "$seed") parts
  if $long; then arguments+=(--long); fi
  # Each part prints a line such as "clocks: trials 72, jump 1032".
  parts=$("$programs/reconq-faults" "${arguments[@]}") || return
  parts+=$'\n'$("$programs/reconq-faults-release" "${arguments[@]}") || return
  awk -F '[:,] ' '
    {
      print
      for (i = 2; i <= NF; i++) {
        split($i, pair, " ")
        if (!(pair[1] in sum)) kinds[++count] = pair[1]
        sum[pair[1]] += pair[2]
      }
    }
    END {
      printf "faults: passed %d trials; injected", sum["trials"]
      for (i = 2; i <= count; i++) printf " %s %d%s", kinds[i], sum[kinds[i]], i < count ? "," : "\n"
    }' <<<"$parts"
}
