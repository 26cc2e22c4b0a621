# shellcheck shell=bash
# Searches every state of the Promela models in stress/models.
# shellcheck disable=SC2154 # scripts/stress sets root and long.

# Prints a line for each search: a model, and the sizes that its opening comment explains.
models_sizes() {
  cat <<'SIZES'
merged_add CALLERS=2 ADDS=2
fences CALLERS=2 CALLS=1 USE=SCAN
fences CALLERS=2 CALLS=2 USE=BORROW
fences CALLERS=2 CALLS=2 USE=SHUTDOWN
index CALLERS=1 CALLS=2 KEYS=2 FIRST=DELAYED SWEEPS=1 RUNS=1 DETOURS=1
index CALLERS=1 CALLS=2 KEYS=2 FIRST=IDLE SWEEPS=1 RUNS=1 DETOURS=1
index CALLERS=2 CALLS=1 KEYS=1 FIRST=DELAYED SWEEPS=1 RUNS=1 DETOURS=1
index CALLERS=2 CALLS=1 KEYS=2 FIRST=ABSENT SWEEPS=0 RUNS=1 DETOURS=1
lane CAPACITY=1 FILLED=0 PUSHES=1 RIVALS=1 CONSUMERS=1 GETS=2 COMPACTORS=0 COMPACTIONS=0 VIEWS=1
lane CAPACITY=2 FILLED=1 PUSHES=4 RIVALS=1 CONSUMERS=1 GETS=3 COMPACTORS=0 COMPACTIONS=0 VIEWS=0
lane CAPACITY=2 FILLED=2 PUSHES=3 RIVALS=0 CONSUMERS=2 GETS=2 COMPACTORS=0 COMPACTIONS=0 VIEWS=1
lane CAPACITY=1 FILLED=3 PUSHES=1 RIVALS=0 CONSUMERS=1 GETS=2 COMPACTORS=1 COMPACTIONS=1 VIEWS=1
lane CAPACITY=2 FILLED=7 PUSHES=0 RIVALS=0 CONSUMERS=0 GETS=0 COMPACTORS=2 COMPACTIONS=2 VIEWS=1
parking CONSUMERS=2 LANES=1 ADDS=2 MOST_WOKEN=1 WITHDRAWALS=0 QUITS=1 CLOSES=0 FREEZES=NOBODY
parking CONSUMERS=2 LANES=1 ADDS=1 MOST_WOKEN=2 WITHDRAWALS=0 QUITS=0 CLOSES=1 FREEZES=NOBODY
parking CONSUMERS=2 LANES=1 ADDS=2 MOST_WOKEN=2 WITHDRAWALS=1 QUITS=0 CLOSES=0 FREEZES=NOBODY
parking CONSUMERS=1 LANES=2 ADDS=1 MOST_WOKEN=2 WITHDRAWALS=1 QUITS=0 CLOSES=0 FREEZES=PRODUCER
parking CONSUMERS=2 LANES=1 ADDS=2 MOST_WOKEN=2 WITHDRAWALS=0 QUITS=0 CLOSES=0 FREEZES=CONSUMER
turns ADDERS=2 ADDS=1 TENANTS=1 CANCELS=1 CONSUMERS=1 GETS=2 CAP=0 FILLED=0 FREEZES=NOBODY
turns ADDERS=1 ADDS=2 TENANTS=1 CANCELS=0 CONSUMERS=2 GETS=1 CAP=1 FILLED=0 FREEZES=NOBODY
turns ADDERS=2 ADDS=1 TENANTS=2 CANCELS=0 CONSUMERS=2 GETS=1 CAP=1 FILLED=0 FREEZES=NOBODY
turns ADDERS=1 ADDS=3 TENANTS=1 CANCELS=0 CONSUMERS=3 GETS=1 CAP=2 FILLED=3 FREEZES=END_OF_RUN
timers CALLERS=1 CALLS=2 KEYS=1 TICKS=2 FAILURES=1 REFILLS=1
timers CALLERS=2 CALLS=1 KEYS=2 TICKS=1 FAILURES=0 REFILLS=0
SIZES
  $long || return 0
  cat <<'SIZES'
merged_add CALLERS=3 ADDS=1
fences CALLERS=2 CALLS=2 USE=SCAN
index CALLERS=2 CALLS=1 KEYS=2 FIRST=IDLE SWEEPS=1 RUNS=0 DETOURS=0
index CALLERS=2 CALLS=1 KEYS=2 FIRST=DELAYED SWEEPS=1 RUNS=0 DETOURS=0
index CALLERS=1 CALLS=2 KEYS=2 FIRST=DELAYED SWEEPS=2 RUNS=1 DETOURS=1
index CALLERS=2 CALLS=2 KEYS=2 FIRST=ABSENT SWEEPS=0 RUNS=1 DETOURS=0
lane CAPACITY=2 FILLED=1 PUSHES=4 RIVALS=1 CONSUMERS=1 GETS=3 COMPACTORS=0 COMPACTIONS=0 VIEWS=1
lane CAPACITY=1 FILLED=0 PUSHES=2 RIVALS=1 CONSUMERS=1 GETS=2 COMPACTORS=0 COMPACTIONS=0 VIEWS=1
lane CAPACITY=2 FILLED=5 PUSHES=2 RIVALS=0 CONSUMERS=1 GETS=4 COMPACTORS=1 COMPACTIONS=2 VIEWS=1
lane CAPACITY=2 FILLED=5 PUSHES=0 RIVALS=0 CONSUMERS=2 GETS=2 COMPACTORS=1 COMPACTIONS=1 VIEWS=1
lane CAPACITY=1 FILLED=4 PUSHES=0 RIVALS=0 CONSUMERS=1 GETS=2 COMPACTORS=2 COMPACTIONS=1 VIEWS=0
parking CONSUMERS=3 LANES=1 ADDS=3 MOST_WOKEN=2 WITHDRAWALS=0 QUITS=0 CLOSES=0 FREEZES=NOBODY
parking CONSUMERS=2 LANES=1 ADDS=1 MOST_WOKEN=1 WITHDRAWALS=1 QUITS=1 CLOSES=1 FREEZES=NOBODY
parking CONSUMERS=2 LANES=2 ADDS=1 MOST_WOKEN=2 WITHDRAWALS=0 QUITS=0 CLOSES=0 FREEZES=PRODUCER
turns ADDERS=2 ADDS=1 TENANTS=1 CANCELS=0 CONSUMERS=2 GETS=1 CAP=1 FILLED=0 FREEZES=NOBODY
turns ADDERS=1 ADDS=3 TENANTS=1 CANCELS=0 CONSUMERS=2 GETS=2 CAP=1 FILLED=0 FREEZES=NOBODY
turns ADDERS=2 ADDS=1 TENANTS=1 CANCELS=0 CONSUMERS=2 GETS=1 CAP=0 FILLED=0 FREEZES=ADD
timers CALLERS=1 CALLS=2 KEYS=2 TICKS=2 FAILURES=1 REFILLS=1
timers CALLERS=2 CALLS=1 KEYS=1 TICKS=2 FAILURES=1 REFILLS=0
timers CALLERS=1 CALLS=3 KEYS=1 TICKS=3 FAILURES=0 REFILLS=0
SIZES
}

# Prints the name of a model's liveness claim. None of them needs fairness.
models_liveness() {
  case $1 in
    index | lane) echo lock_free ;;
    parking) echo nobody_oversleeps ;;
    turns) echo no_key_is_stranded ;;
    timers) echo due_keys_become_ready ;;
    merged_add) echo last_write_is_seen ;;
    fences) echo all_calls_end ;;
  esac
}

build_models() { require spin; }

# Makes the verifier for a model and its sizes, in `folder`. The sources go there too, for replays.
models_compile() {
  local optimize=-O0 # In the small searches, optimizing takes longer than it saves.
  if $long; then optimize=-O1; fi
  mkdir -p "$folder"
  cp stress/models/*.pml "$folder"
  # Partial order reduction is not sound with the `provided` that the models use.
  (
    cd "$folder" &&
      spin "${defines[@]}" -a "$model.pml" &&
      gcc "$optimize" -w -DNOREDUCE -DPRINTF -DMEMLIM=3500 -o pan pan.c
  ) >"$folder/compile.log" 2>&1 </dev/null && return
  cat "$folder/compile.log" >&2
  die "models: $model $sizes does not compile"
}

# Searches with a claim and pan's options, and adds to `states` and `transitions`.
models_search() {
  local claim=$1 log=$folder/$1.log what="$model $1 ($sizes)" status=0
  # pan exits with 0 whatever it finds. The model prints a case each time that it reaches it.
  (cd "$folder" && timeout 3600 ./pan -n -m100000 -w24 -N "$@" 2>&1 </dev/null) |
    awk '!seen[$0]++' >"$log" || status=$?

  if grep -Eq 'depth too small|MEMLIM bound|out of memory|VECTORSZ' "$log"; then
    die "models: $what hit a limit of depth or memory, so it is not exhaustive. See $log"
  fi
  local error
  error=$(sed -n 's/^pan:[0-9][0-9]*: //p' "$log")
  [[ -z $error ]] || die "models: $what failed: $error." \
    "Replay it with: cd ${folder@Q} && spin ${defines[*]} -t -p -g -l $model.pml"

  local stored steps
  stored=$(awk '$2 $3 == "states,stored" { printf "%.0f", $1 }' "$log")
  steps=$(awk '$2 == "transitions" { printf "%.0f", $1 }' "$log")
  if ((status != 0 || ${stored:-0} < 1000)) || grep -q 'Search not completed' "$log" ||
    ! grep -q 'errors: 0$' "$log" || ! grep -Eq "never claim.*\+ \($claim\)" "$log"; then
    die "models: $what did not make a full search (status $status). See $log"
  fi
  printf '%-10s %-22s %9d states %10d transitions  %s\n' \
    "$model" "$claim" "$stored" "$steps" "$sizes"
  states=$((states + stored)) transitions=$((transitions + steps)) searches=$((searches + 1))
}

# Fails unless each REACHED of the models was reached by some search under this folder.
models_check_cases() {
  local text
  while read -r text; do
    grep -Fqx -- "$text" "$1"/*/safety.log || die "models: no search reached this case: $text"
    cases=$((cases + 1))
  done < <(sed -n 's/.*REACHED("\(.*\)\\n").*/\1/p' stress/models/*.pml)
  ((cases > 0)) || die "models: they name no case to reach"
}

run_models() {
  local top=$root/build/models searches=0 states=0 transitions=0 cases=0
  local model sizes defines folder
  rm -rf -- "$top"
  while read -r model sizes; do
    read -ra defines <<<"-D${sizes// / -D}"
    folder=$top/$model-$((searches / 2 + 1))
    models_compile
    models_search safety
    models_search "$(models_liveness "$model")" -a
  done < <(models_sizes)
  models_check_cases "$top"
  echo "models: $searches exhaustive searches of $states states and $transitions transitions" \
    "reached all $cases named cases, and found no error"
}
