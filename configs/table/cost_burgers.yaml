title: "Is a closure worth its cost? Burgers' equation"
metric: rmse
note: >-
  All are scored on 64 cells. A finer grid also starts from a finer state, which the closures never see, and takes RK4
  steps in proportion to its cells. The cost is that of one snapshot of one forecast, in a batch of 32.

runs:
  trained_closure: {overrides: +experiment=burgers_closure, only: [fast]}
  trained_hybrid: {overrides: +experiment=burgers_discrete, only: [fast]}
  trained_best: {like: records_burgers/burgers}
  closure: {of: trained_closure, overrides: &test "evaluation.cells=64 evaluation.diagnostics=[cost]"}
  hybrid: {of: trained_hybrid, overrides: *test}
  best: {of: trained_best, overrides: *test}
  untrained:
    overrides: >-
      +experiment=burgers_closure network=polynomial solver=rk4 training.max_updates=0
      data.train.trajectories=1 data.validation.trajectories=1
    only: [fast]
  cells_64: {like: untrained, overrides: *test}
  short_step: {like: cells_64, overrides: solver.step=0.001953125}
  cells_256: {like: cells_64, overrides: pde.cells=256 solver.step=0.001953125}
  cells_1024: {like: cells_64, overrides: pde.cells=1024 solver.step=0.00048828125}

columns:
  - {label: RMSE, value: rmse, digits: 4}
  - {label: Microseconds per snapshot, value: cost, scale: 1.0e+6, digits: 1}
rows:
  - {label: "Finer grid: 64", run: cells_64.baseline}
  - {label: "Finer grid: 256", run: cells_256.baseline}
  - {label: "Finer grid: 1024", run: cells_1024.baseline}
  - {label: "Shorter step: a quarter", run: short_step.baseline}
  - {label: "Closure: model 8", run: closure}
  - {label: "Hybrid step: model 6", run: hybrid}
  - {label: "Hybrid step: burgers_best", run: best}

figures:
  - {kind: scatter, columns: [Microseconds per snapshot, RMSE], caption: RMSE against the cost of a forecast.}
