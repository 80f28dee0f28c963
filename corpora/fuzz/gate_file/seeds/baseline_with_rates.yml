accepted:
  # kept on purpose
  - fingerprint: "f7f885c50542caa7"
    check: check
    growth: {per_trial: 2, unit: bytes}
    reason: the history of results # see the ticket
  - {fingerprint: 00000000000000ab, growth: {per_second: 0.5}, reason: known}
format: 2
