# The project's own gate, which ci/test runs: mrt under each detector.
format: 1
jobs: 2
budget: 10m
checks:
  # It warns of the idle client: evicting one is an option of the server, off by default.
  - name: the server survives flaky clients
    probe:
      server: 127.0.0.1:@PORT@
      start: mrt server --silent --port @PORT@

  - name: tuning has no memory error
    memcheck:
      command: [mrt, measure, --size=16, --trials=2, --compiler=cc]
      skip: cc

  - name: tuning neither hangs nor grows
    run:
      command: [mrt, measure, --size=16, --trials=40, --batch=2, --compiler=cc]
      mark: '^\['
      allow: heap=512 # it keeps each candidate's result, for the ranking

  - name: the detectors still catch what they should
    replay: {ids: [finalizer-self-deadlock, sticky-device-error], jobs: 1}
