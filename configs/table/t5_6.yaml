title: "Table 5.6: the work of adaptive solvers on the Kuramoto-Sivashinsky closure"
note: >-
  Counted and timed over 4 snapshot intervals without acceleration, then scaled to 144 (t = 72). The thesis gives no
  span; 72 is what its Tsit5 count implies at the stability limit. The interpolating adjoint reuses the forward steps,
  so backward rows have the same steps. Times come from different machines and are not compared.
cause: >-
  each step evaluates all seven stages, step control starts afresh on every snapshot, and a batch takes as many steps
  as its slowest sample

runs:
  tsit5:
    of: t5_10/closure_derivative
    overrides: >-
      solver.method=tsit5 solver.adaptive=true solver.step=null gradient.method=interpolating_adjoint
      evaluation.diagnostics=[work] evaluation.steps=4 data.test.trajectories=10 data.test.snapshots=5
  newton: {like: tsit5, overrides: solver.method=kencarp47_newton}
  anderson: {like: tsit5, overrides: solver.method=kencarp47_anderson}

columns:
  - {label: Seconds, value: seconds, scale: 144, compare: false}
  - {label: Time steps, value: steps, scale: 144, digits: 0, better: lower, tolerance: 0.1}
  - {label: f calls, value: physics_evaluations, scale: 144, digits: 0, better: lower, tolerance: 0.1}
  - {label: NN calls, value: network_evaluations, scale: 144, digits: 0, better: lower, tolerance: 0.1}
rows:
  - {label: "Batch 1, Tsit5, forward", run: tsit5, within: work.batch_1.forward, published: [6.45, 4924, 29559, 29559]}
  - {label: "Batch 1, KenCarp47+Newton, forward", run: newton, within: work.batch_1.forward, published: [0.48, 38, 3788, 205], cause: &control "steps end on every snapshot, and the iteration and step control are our own"}
  - {label: "Batch 1, KenCarp47+Anderson, forward", run: anderson, within: work.batch_1.forward, published: [2.47, 1252, 35474, 7323], cause: *control}
  - {label: "Batch 1, Tsit5, backward", run: tsit5, within: work.batch_1.backward, published: [46.56, 5022, 30302, 30302], cause: &reuse "the adjoint reuses the forward steps, but repeats each one before it steps the adjoint state"}
  - {label: "Batch 1, KenCarp47+Anderson, backward", run: anderson, within: work.batch_1.backward, published: [18.46, 1572, 41499, 8919], cause: *reuse}
  - {label: "Batch 10, Tsit5, forward", run: tsit5, within: work.batch_10.forward, published: [15.98, 4926, 29571, 29571]}
  - {label: "Batch 10, KenCarp47+Newton, forward", run: newton, within: work.batch_10.forward, published: [15.08, 45, 34118, 255], cause: *control}
  - {label: "Batch 10, KenCarp47+Anderson, forward", run: anderson, within: work.batch_10.forward, published: [6.57, 1362, 35338, 7531], cause: *control}
  - {label: "Batch 10, Tsit5, backward", run: tsit5, within: work.batch_10.backward, published: [70.53, 5025, 30308, 30308], cause: *reuse}
  - {label: "Batch 10, KenCarp47+Anderson, backward", run: anderson, within: work.batch_10.backward, published: [30.31, 1490, 39591, 8388], cause: *reuse}
