# The project's own gate: the reference runtime under the detectors. ci/test runs it.
format: 1
checks:
  - name: a documented failure of each detector is caught
    replay: {ids: [stale-stream]}
