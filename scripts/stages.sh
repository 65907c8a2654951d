# shellcheck shell=bash
# Runs named stages, also side by side, and reports the time and the outcome of each. A stage's output
# is held back until it ends, so that two stages' lines never mix. It needs setup.sh.

stages_dir=$(mktemp -d)
touch "$stages_dir"/{started,summary}

# Prints the ids of all processes that descend from the given one.
descendants_of() {
  local child
  while read -r child; do
    descendants_of "$child"
    printf '%s\n' "$child"
  done < <(cat /proc/"$1"/task/*/children 2>/dev/null | xargs -r -n 1)
}

# A shell makes its background jobs ignore Ctrl-C, so they are ended here.
end_stages() {
  descendants_of $$ | xargs -r kill 2>/dev/null || true
  rm -rf "$stages_dir"
}
trap end_stages EXIT

# stage NAME COMMAND... records a failure and does not return it, so that one run shows them all.
stage() {
  local start=$SECONDS outcome=passed log=$stages_dir/$1.log
  say "$1: started"
  printf '%s\n' "$1" >>"$stages_dir/started"
  # The command is a job, since `set -e` would not hold in a function whose result is tested.
  "${@:2}" &>"$log" &
  wait $! || outcome=FAILED
  printf '%-18s %-6s %4d s\n' "$1" "$outcome" $((SECONDS - start)) |
    tee --append "$stages_dir/summary" >>"$log"
  flock "$stages_dir/summary" cat "$log"
}

# A stage that was killed has no line in the summary, and has not passed either.
all_passed() {
  (($(grep -c ' passed ' "$stages_dir/summary") == $(wc -l <"$stages_dir/started")))
}

summarize_stages() {
  printf '\n'
  cat "$stages_dir/summary"
  printf '%-25s %4d s\n' 'in all' "$SECONDS"
  all_passed || fail "a stage failed or was killed; its output is above"
}

stop_if_failed() { all_passed || summarize_stages; }
