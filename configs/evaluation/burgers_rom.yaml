# Models with and without memory forecast the same snapshots.
steps: 32
context: 4
long_run_steps: 320
