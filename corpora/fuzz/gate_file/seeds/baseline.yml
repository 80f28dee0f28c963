# known
format: 1
accepted:
  - fingerprint: "9f2c41d07ab35e66"
    check: no hang
    summary: "spin: \u00e9"
    reason: ticket 412
