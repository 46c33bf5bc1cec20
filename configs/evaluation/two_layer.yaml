steps: 160
window_stride: 40
correlation: 0.95
diagnostics: [climate]
long_run_steps: 1728  # five years of 360 days
