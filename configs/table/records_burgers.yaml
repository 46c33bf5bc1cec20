title: "The records on the thesis's Burgers task"
metric: rmse
published_trajectories: 32
seeds: 3
note: The largest value is that of 32 free runs, each over 100 training windows. They start at 2.

runs:
  burgers:
    overrides: +experiment=burgers_best evaluation.diagnostics=[cost,long_run] evaluation.long_run_steps=900
    only: [fast]
  small:
    overrides: +experiment=burgers_best_small evaluation.diagnostics=[cost,long_run] evaluation.long_run_steps=900
    only: [fast]

columns:
  - {label: RMSE, value: rmse, digits: 4, better: lower}
  - {label: Parameters, value: parameters, digits: 0}
  - {label: Microseconds per snapshot, value: cost, scale: 1.0e+6, digits: 1}
  - {label: Largest value, value: long_run.largest_value, digits: 2}
rows:
  - {label: Burgers, run: burgers, published: [0.0050, null, null, null]}
  - {label: "Burgers, at the thesis's size", run: small, published: [0.0050, null, null, null]}

figures:
  - {kind: run, runs: burgers, name: forecast, caption: A test forecast of the Burgers record.}
