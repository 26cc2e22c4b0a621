# shellcheck shell=bash
# shellcheck disable=SC2154 # scripts/stress sets the variables.
# libFuzzer on the queue's calls, the replay reader, and reconq::kube's list and watch readers. Each
# run starts from the seeds alone, and leaves its corpus, its log and any failing input in
# build/fuzz/runs/TARGET.

build_fuzz() {
  require library replay kube tests clang clang-sanitizers
  build fuzz
}

# Any bytes are a sequence of calls, and compressed ones are as good as random. There are many, since
# few mutations hit the options at the start. libFuzzer orders them by size, so no two have the same.
fuzz_seed_queue() {
  local n
  for ((n = 0; n < 300; n++)); do
    dd if=bench/data/pods.jsonl.gz of="$1/$n" status=none iflag=skip_bytes,count_bytes \
      skip=$((700 * n)) count=$((300 + 5 * n + (n % 16 == 0 ? 2001 : 0))) || return
  done
}

# Detect the format, with the usual limits, in pieces of up to 8 bytes, and compressed as well.
fuzz_reader_options='\0\0\0\0\3\1'

# Writes standard input as seeds, in each encoding.
fuzz_write_text() {
  local text
  text=$(cat)
  printf '%b%s\n' "$fuzz_reader_options" "$text" >"$1"
  { printf '%b' "$fuzz_reader_options" && gzip --no-name <<<"$text"; } >"$1.gz"
  { printf '%b' "$fuzz_reader_options" && iconv -f UTF-8 -t UTF-16 <<<"$text"; } >"$1.utf16"
}

fuzz_seed_reader() {
  local object='{"kind":"Pod","metadata":{"name":"web","namespace":"shop"}}'
  fuzz_write_text "$1/names" <bench/data/kubectl-names.txt
  gzip -dc bench/data/pods.jsonl.gz | sed -n 1p | fuzz_write_text "$1/watch"
  gzip -dc bench/data/kubectl-watch.json.gz | sed -n 1p | fuzz_write_text "$1/kubectl-watch"
  sed -n 1,40p bench/data/kubectl-list.json | fuzz_write_text "$1/cut-list"
  # The recorded objects are long, and few mutations would hit a field that matters.
  fuzz_write_text "$1/event" <<<"{\"type\":\"ADDED\",\"object\":$object}"
  fuzz_write_text "$1/error" <<<'{"type":"ERROR","object":{"kind":"Status","message":"too old"}}'
  fuzz_write_text "$1/list" <<<"{\"items\":[$object,$object],\"kind\":\"List\"} [$object]"
  printf '%b' "$fuzz_reader_options" '{"note":"caf\xe9 is Latin-1, not UTF-8"}' >"$1/latin-1"
}

# A watch or a list, with the usual limit, in pieces of up to 8 bytes.
fuzz_write_watch() { { printf '\0\0\3' && cat; } >"$1"; }
fuzz_write_list() { { printf '\1\0\3' && cat; } >"$1"; }

fuzz_seed_kube() {
  local object='{"metadata":{"name":"web","resourceVersion":"7"},"a":["\n",-1,2.5,true,null,{}]}'
  local type='"apiVersion":"v1","kind":"PodList"' end='"metadata":{"resourceVersion":"9","continue":"x"}'
  gzip -dc bench/data/pods.jsonl.gz | sed -n 1p | fuzz_write_watch "$1/recorded"
  printf '{"type":"%s","object":%s}\n' ADDED "$object" DELETED "$object" | fuzz_write_watch "$1/events"
  printf '{"type":"%s","object":%s}\n' BOOKMARK "{$end}" ERROR '{"code":410}' | fuzz_write_watch "$1/ends"
  fuzz_write_list "$1/built-in" <<<"{$type,$end,\"items\":[$object,$object]}"
  fuzz_write_list "$1/items-first" <<<"{\"items\":[$object],$type,$end}"
  fuzz_write_list "$1/empty" <<<"{\"items\":null,$end}"
}

# Takes the target, the fewest edges that it must reach, and libFuzzer's options. Prints how much
# it checked.
fuzz_target() {
  local target=$1 fewest_edges=$2
  local program=$root/build/fuzz/reconq-fuzz-$target folder=$root/build/fuzz/runs/$target
  rm -rf -- "$folder" && mkdir -p "$folder/corpus" "$folder/seeds" || return
  "fuzz_seed_$target" "$folder/seeds" || return

  # Addresses steer libFuzzer too, so a seed gives the same run only where they can be fixed.
  local fixed=(setarch --addr-no-randomize)
  "${fixed[@]}" true 2>/dev/null || fixed=()

  # To libFuzzer, a seed is 32 bits and 0 asks for a random one.
  if ! UBSAN_OPTIONS=print_stacktrace=1 "${fixed[@]}" "$program" \
    -seed=$(((seed & 0x7fffffff) + 1)) -max_len=4096 -timeout=120 -reload=0 "${@:3}" \
    -artifact_prefix="$folder/" "$folder/corpus" "$folder/seeds" >"$folder/log" 2>&1; then
    grep -Ev '^(#[0-9]|INFO:|Base64:|0x)' "$folder/log" >&2
    die "fuzz: $target FAILED with seed $seed. To replay it, give $program the input named above"
  fi

  local runs reached edges
  read -r runs reached < <(sed -En 's/^#([0-9]+)\s+DONE +cov: ([0-9]+).*/\1 \2/p' "$folder/log")
  edges=$(sed -En 's/^INFO: Loaded .*\(([0-9]+) inline 8-bit counters.*/\1/p' "$folder/log")
  ((${reached:-0} >= fewest_edges)) ||
    die "fuzz: $target FAILED with seed $seed: it reached ${reached:-no} edges, under $fewest_edges"
  echo "$target: $runs inputs, $reached of $edges edges"
}

run_fuzz() {
  local scale=1 queue reader kube
  if $long; then scale=10; fi
  queue=$(fuzz_target queue 4500 -runs=$((2000 * scale))) || return
  reader=$(fuzz_target reader 900 -runs=$((25000 * scale)) -dict=stress/fuzz/reader.dict) || return
  kube=$(fuzz_target kube 650 -runs=$((30000 * scale)) -dict=stress/fuzz/kube.dict) || return
  echo "fuzz: passed. $queue; $reader; $kube"
}
