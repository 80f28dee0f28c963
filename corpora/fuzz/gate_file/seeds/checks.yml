format: 1
jobs: 2
budget: 10m
env: {THREADS: "2"}
x-usual: &usual {stall: 5, timeout: 10m}
checks:
  - name: no hang
    hang: {<<: *usual, command: [python3, tune.py], mark: [a, b]}
  - name: 'shell'
    alone: yes
    hang:
      command: |
        ./run > "out"
  - {name: fuzz, fuzz: {targets: packet, dir: d, time: 1, engine: afl, until-find: true, json: r}}
