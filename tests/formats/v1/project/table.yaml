title: A table of format 1
metric: rmse
runs:
  trained: {overrides: seed=0}
  euler: {of: trained, overrides: solver=euler}
columns:
  - {label: RMSE, value: rmse, digits: 4}
rows:
  - {label: RK4, run: trained}
  - {label: Euler, run: euler}
