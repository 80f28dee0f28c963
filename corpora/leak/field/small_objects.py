"""Keeps about 22 KB of small Python objects in each trial."""

kept = []
for trial in range(60):
    kept.append([[{"tile": i, "t": float(trial)} for i in range(10)] for _ in range(10)])  # HERE
    print("trial", trial)
