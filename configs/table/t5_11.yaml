title: "Table 5.11: VPT of closures trained by backpropagating through ETDRK4, by unroll length"
note: >-
  The final columns are after 5000 epochs under the thesis protocol. Under the fast one they are after 3,000 updates of
  16 windows up to 30 steps, and after 1,000 clipped updates of 8 windows beyond.

runs:
  unroll_30: {overrides: +experiment=ks_dto training.ramp=false, fast: training.updates=3000 training.batch_size=16}
  unroll_1: {like: unroll_30, overrides: training.unroll=1}
  unroll_2: {like: unroll_30, overrides: training.unroll=2}
  unroll_4: {like: unroll_30, overrides: training.unroll=4}
  unroll_8: {like: unroll_30, overrides: training.unroll=8}
  unroll_15: {like: unroll_30, overrides: training.unroll=15}
  unroll_60: {like: unroll_30, overrides: training.unroll=60, fast: &long training.updates=1000 training.batch_size=8 training.clip=1e-2 training.validate_every=200}
  unroll_90: {like: unroll_30, overrides: training.unroll=90, fast: *long}
  unroll_100: {like: unroll_30, overrides: training.unroll=100, fast: *long}
  unroll_110: {like: unroll_30, overrides: training.unroll=110, fast: *long}
  unroll_120: {like: unroll_30, overrides: training.unroll=120, fast: *long}
  early_1: {like: unroll_1, overrides: training.epochs=1000, only: [thesis]}
  early_2: {like: unroll_2, overrides: training.epochs=1000, only: [thesis]}
  early_4: {like: unroll_4, overrides: training.epochs=1000, only: [thesis]}
  early_8: {like: unroll_8, overrides: training.epochs=1000, only: [thesis]}
  early_15: {like: unroll_15, overrides: training.epochs=1000, only: [thesis]}
  early_30: {like: unroll_30, overrides: training.epochs=1000, only: [thesis]}
  early_60: {like: unroll_60, overrides: training.epochs=1000, only: [thesis]}
  early_90: {like: unroll_90, overrides: training.epochs=1000, only: [thesis]}
  early_100: {like: unroll_100, overrides: training.epochs=1000, only: [thesis]}
  early_110: {like: unroll_110, overrides: training.epochs=1000, only: [thesis]}
  early_120: {like: unroll_120, overrides: training.epochs=1000, only: [thesis]}

columns:
  - {label: "1000 epochs: Min", value: vpt.min, compare: false}
  - {label: "1000 epochs: Avg", value: vpt, better: higher}
  - {label: "1000 epochs: Max", value: vpt.max, compare: false}
  - {label: "Final: Min", value: vpt.min, compare: false}
  - {label: "Final: Avg", value: vpt, better: higher}
  - {label: "Final: Max", value: vpt.max, compare: false}
rows:
  - {label: "1", run: [early_1, unroll_1], published: [4.42, 6.00, 7.96, 4.62, 6.10, 7.92]}
  - {label: "2", run: [early_2, unroll_2], published: [5.17, 6.42, 7.92, 5.12, 6.70, 8.96]}
  - {label: "4", run: [early_4, unroll_4], published: [5.04, 6.55, 8.33, 4.62, 6.63, 8.42]}
  - {label: "8", run: [early_8, unroll_8], published: [4.58, 6.47, 8.29, 4.38, 6.18, 7.42]}
  - {label: "15", run: [early_15, unroll_15], published: [5.04, 6.35, 8.38, 4.88, 6.95, 8.54]}
  - {label: "30", run: [early_30, unroll_30], published: [4.38, 6.32, 8.79, 4.92, 7.10, 9.12]}
  - {label: "60", run: [early_60, unroll_60], published: [3.62, 4.97, 6.83, 3.62, 5.01, 6.25]}
  - {label: "90", run: [early_90, unroll_90], published: [3.67, 5.07, 7.17, 4.38, 5.42, 6.88]}
  - {label: "100", run: [early_100, unroll_100], published: [2.79, 4.18, 5.46, 3.54, 5.05, 8.71]}
  - {label: "110", run: [early_110, unroll_110], published: [3.42, 4.38, 5.42, 3.54, 5.00, 6.29]}
  - {label: "120", run: [early_120, unroll_120], published: [0.25, 0.28, 0.33, 4.12, 5.33, 7.38]}
  - {label: No network, run: [null, unroll_30.baseline], published: [null, null, null, null, 4.16, null]}

conclusions:
  - claim: Unrolling up to 30 steps beats 60 or more.
    first: [unroll_1, unroll_2, unroll_4, unroll_8, unroll_15, unroll_30]
    second: [unroll_60, unroll_90, unroll_100, unroll_110, unroll_120]
  - {claim: Unrolling 30 steps beats a single step., first: unroll_30, second: unroll_1}
  - claim: Backpropagating through the solver beats the adjoint (the discretisation differs too).
    first: unroll_30
    second: t5_10/closure_short
  - claim: The spectral discretisation is better even with no network.
    first: unroll_30.baseline
    second: t5_10/closure_short.baseline

figures:
  - {kind: columns, columns: ["Final: Min", "Final: Avg", "Final: Max"], name: unrolled steps, caption: "Figure 5.8: VPT against the unroll length."}
