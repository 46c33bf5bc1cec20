title: "Is a closure worth its cost? Kuramoto-Sivashinsky"
include: [cost_burgers]
note: >-
  All are scored on 128 cells against 48 test trajectories of ks_best. A finer grid also starts from a finer state,
  which the closures never see. The cost is that of one snapshot of one forecast, in a batch of 32.

runs:
  trained_closure: {overrides: +experiment=ks_dto, only: [fast]}
  trained_hybrid: {like: trained_closure, overrides: model=hybrid}
  trained_one_step: {like: records/ks_one_step}
  trained_best: {like: records/ks}
  closure:
    of: trained_closure
    overrides: &test >-
      data.solver.step=0.015625 data.test.trajectories=48 data.test.snapshots=529 evaluation.steps=432
      evaluation.cells=128 evaluation.diagnostics=[cost]
  hybrid: {of: trained_hybrid, overrides: *test}
  one_step: {of: trained_one_step, overrides: *test}
  best: {of: trained_best, overrides: *test}
  untrained:
    overrides: >-
      +experiment=ks_dto network=polynomial solver=krogstad training.max_updates=0
      data.train.trajectories=1 data.validation.trajectories=1
    only: [fast]
  step_2: {like: untrained, overrides: *test}
  step_8: {like: step_2, overrides: solver.step=0.125}
  cells_256: {like: step_2, overrides: pde.cells=256 solver.step=0.25}
  cells_512: {like: step_2, overrides: pde.cells=512 solver.step=0.25}
  fine_2: {like: step_2, overrides: pde=ks_finite_volume pde.cells=1024}
  fine_4: {like: fine_2, overrides: solver.step=0.25}
  fine_8: {like: fine_2, overrides: solver.step=0.125}

columns:
  - {label: VPT, value: vpt}
  - {label: Microseconds per snapshot, value: cost, scale: 1.0e+6, digits: 1}
rows:
  - {label: "Shorter step: 1/2", run: step_2.baseline}
  - {label: "Shorter step: 1/8", run: step_8.baseline}
  - {label: "Finer spectral grid: 256", run: cells_256.baseline}
  - {label: "Finer spectral grid: 512", run: cells_512.baseline}
  - {label: "The fine equation: step 1/2", run: fine_2.baseline}
  - {label: "The fine equation: step 1/4", run: fine_4.baseline}
  - {label: "The fine equation: step 1/8", run: fine_8.baseline}
  - {label: "Hybrid step: 533 parameters", run: hybrid}
  - {label: "Closure: ks_dto", run: closure}
  - {label: "Closure: ks_best_one_step", run: one_step}
  - {label: "Closure: ks_best", run: best}

figures:
  - {kind: scatter, columns: [Microseconds per snapshot, VPT], caption: VPT against the cost of a forecast.}
