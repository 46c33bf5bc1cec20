steps: 160
window_stride: 40
correlation: 0.95
diagnostics: [climate]
climate_runs: 12
climate_baseline: {filter_rate: 6.5556e-3}  # the benchmark's coarse model
long_run_steps: 1728  # five years of 360 days
