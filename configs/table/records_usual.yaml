title: "The records on the test sets of the thesis's models"
note: >-
  The records for Kuramoto-Sivashinsky and Lorenz-96 have test sets of their own. Here the same weights forecast the test
  trajectories of ks_dto and of l96_anode, for as long as those do.

runs:
  ks:
    of: records/ks
    overrides: data.solver.step=0.0625 data.test.snapshots=337 evaluation.steps=336 evaluation.diagnostics=[]
  l96: {of: records/l96, overrides: "data.test.trajectories=100 evaluation.diagnostics=[]"}

columns:
  - {label: VPT, value: vpt}
rows:
  - {label: ks_best, run: ks}
  - {label: l96_best, run: l96}
