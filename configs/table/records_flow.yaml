title: "Records on Kolmogorov flow"
metric: correlation_time
seeds: 3
note: >-
  The published figure is read from a plot by Kochkov et al. (PNAS 118, 2021), whose reference differs from ours. The cost
  is that of one snapshot of one forecast. The last three columns are of 32 free runs, each over 100 training windows.

runs:
  best: {overrides: +experiment=kolmogorov_best, only: [fast]}
  memoryless: {overrides: +experiment=kolmogorov_memoryless, only: [fast]}

columns:
  - {label: Correlation time, value: correlation_time, better: higher}
rows:
  - {label: With history, run: best}
  - {label: Memoryless, run: memoryless}
