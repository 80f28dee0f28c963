# shellcheck shell=bash
# What ci/test and ci/nightly share. They run from the top of the checkout.

export CI=true # no test may skip itself
export PATH=$PWD/.venv/bin:$PATH
cores=$(nproc)
passed=()
failed=()

# stage NAME COMMAND...: a failed stage does not keep the later ones from running.
stage() {
  local name=$1 start=$SECONDS
  printf '\n=== %s\n' "$name"
  if "${@:2}"; then
    passed+=("$name ($((SECONDS - start)) s)")
  else
    failed+=("$name ($((SECONDS - start)) s)")
  fi
}

# begin ID COMMAND...: starts work that only computes, on the time that waiting tests leave idle.
# `await ID` prints its output and gives its status.
declare -A begun
begin() {
  (
    trap - INT # Ctrl-C is to end it too
    renice -n 19 "$BASHPID" >/dev/null
    "${@:2}"
  ) >"build/$1.log" 2>&1 &
  begun[$1]=$!
}

await() {
  wait "${begun[$1]}"
  local status=$?
  cat "build/$1.log"
  return $status
}

finish() {
  printf '\n=== Stages, %d s in all\n' "$SECONDS"
  ((${#passed[@]} == 0)) || printf 'passed  %s\n' "${passed[@]}"
  ((${#failed[@]} == 0)) || printf 'FAILED  %s\n' "${failed[@]}"
  printf 'stages: %d passed, %d failed\n' "${#passed[@]}" "${#failed[@]}"
  ((${#failed[@]} == 0))
}

# build PRESET [TARGET...]
build() {
  cmake --preset "$1" --log-level=WARNING >/dev/null && ninja -C "build/$1" --quiet "${@:2}"
}

# run_tests PRESET CTEST-OPTION...
run_tests() {
  # The sanitizers of these compilers crash where the kernel randomises more than 28 address bits.
  local launcher=()
  [[ $1 != *san ]] || ! setarch -R true 2>/dev/null || launcher=(setarch -R)
  # LeakSanitizer 14 now and then misreads the thread-local storage of a library loaded later.
  local -x ASAN_OPTIONS=intercept_tls_get_addr=0${ASAN_OPTIONS:+:$ASAN_OPTIONS}
  "${launcher[@]}" ctest --test-dir "build/$1" -j "$cores" --output-on-failure --no-tests=error \
    "${@:2}"
}

# build_and_test PRESET CTEST-OPTION...: builds only the unit tests that the options select.
build_and_test() {
  local targets
  cmake --preset "$1" --log-level=WARNING >/dev/null || return
  mapfile -t targets < <(ctest --test-dir "build/$1" -N "${@:2}" 2>/dev/null |
    sed -n 's/^ *Test *#[0-9]*: //p')
  build "$1" "${targets[@]}" && run_tests "$@"
}
