steps: 32
long_run_steps: 320
