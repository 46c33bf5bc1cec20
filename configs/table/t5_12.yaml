title: "Table 5.12: mean VPT of the closure trained with ETDRK4 at dt = 1/2, under other solvers and steps"
note: At dt = 1 every other snapshot is compared.

runs:
  etdrk4_8th: {of: t5_11/unroll_30, overrides: solver.step=0.125}
  etdrk4_4th: {of: t5_11/unroll_30, overrides: solver.step=0.25}
  etdrk4_half: {of: t5_11/unroll_30, overrides: solver.step=0.5}
  etdrk4_one: {of: t5_11/unroll_30, overrides: solver.step=1.0 data.stride=2 evaluation.steps=168}
  etdrk3_8th: {like: etdrk4_8th, overrides: solver=etdrk3}
  etdrk3_4th: {like: etdrk4_4th, overrides: solver=etdrk3}
  etdrk3_half: {like: etdrk4_half, overrides: solver=etdrk3}
  etdrk3_one: {like: etdrk4_one, overrides: solver=etdrk3}
  etdrk2_8th: {like: etdrk4_8th, overrides: solver=etdrk2}
  etdrk2_4th: {like: etdrk4_4th, overrides: solver=etdrk2}
  etdrk2_half: {like: etdrk4_half, overrides: solver=etdrk2}
  etdrk2_one: {like: etdrk4_one, overrides: solver=etdrk2}
  etdrk1_8th: {like: etdrk4_8th, overrides: solver=etdrk1}
  etdrk1_4th: {like: etdrk4_4th, overrides: solver=etdrk1}
  etdrk1_half: {like: etdrk4_half, overrides: solver=etdrk1}
  etdrk1_one: {like: etdrk4_one, overrides: solver=etdrk1}

columns:
  - {label: dt = 1/8, value: vpt, better: higher}
  - {label: dt = 1/4, value: vpt, better: higher}
  - {label: dt = 1/2, value: vpt, better: higher}
  - {label: dt = 1, value: vpt, better: higher}
rows:
  - label: "Without NN: ETDRK1"
    run: [etdrk1_8th.baseline, etdrk1_4th.baseline, etdrk1_half.baseline, etdrk1_one.baseline]
    published: [1.48, 0.88, 0.48, 0.29]
  - label: "Without NN: ETDRK2"
    run: [etdrk2_8th.baseline, etdrk2_4th.baseline, etdrk2_half.baseline, etdrk2_one.baseline]
    published: [4.18, 3.30, 2.22, 0.73]
  - label: "Without NN: ETDRK3"
    run: [etdrk3_8th.baseline, etdrk3_4th.baseline, etdrk3_half.baseline, etdrk3_one.baseline]
    published: [4.47, 4.06, 3.29, 2.05]
  - label: "Without NN: ETDRK4"
    run: [etdrk4_8th.baseline, etdrk4_4th.baseline, etdrk4_half.baseline, etdrk4_one.baseline]
    published: [4.57, 4.55, 4.16, 3.28]
  - label: "With NN: ETDRK1"
    run: [etdrk1_8th, etdrk1_4th, etdrk1_half, etdrk1_one]
    published: [1.59, 1.04, 0.52, 0.15]
  - label: "With NN: ETDRK2"
    run: [etdrk2_8th, etdrk2_4th, etdrk2_half, etdrk2_one]
    published: [4.89, 3.66, 2.41, 0.50]
  - label: "With NN: ETDRK3"
    run: [etdrk3_8th, etdrk3_4th, etdrk3_half, etdrk3_one]
    published: [5.23, 5.58, 3.50, 1.10]
  - label: "With NN: ETDRK4"
    run: [etdrk4_8th, etdrk4_4th, etdrk4_half, etdrk4_one]
    published: [5.08, 5.20, 7.10, 1.81]

conclusions:
  - claim: The closure corrects its solver's time-stepping error, so it does best at the step it was trained with.
    first: etdrk4_half
    second: [etdrk4_8th, etdrk4_4th]
