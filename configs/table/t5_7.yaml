title: "Table 5.7: VPT of pure neural ODEs fitted to derivatives and to finite differences"
note: The thesis does not name the model of this table. A neural ODE without f is our reading.

runs:
  reference: {like: t5_10/direct_derivative}
  derivatives: {like: reference, only: [fast, thesis]}
  differences: {like: derivatives, overrides: training.labels=finite_difference, only: [fast, thesis]}

columns:
  - {label: Min, value: vpt.min, compare: false}
  - {label: Avg, value: vpt, better: higher}
  - {label: Max, value: vpt.max, compare: false}
rows:
  - {label: Reference, run: reference.baseline, published: [1.17, 1.93, 3.00]}
  - {label: Derivatives, run: derivatives, published: [1.79, 3.42, 4.88]}
  - {label: Finite differences, run: differences, published: [2.17, 3.06, 4.25]}

conclusions:
  - {claim: Finite differences in place of derivatives cost little accuracy., first: differences, second: derivatives, margin: 0.5}
