title: "Table 5.8: VPT of pure neural ODEs with penalties on their predicted eigenvalues"

runs:
  model_1: {overrides: +experiment=ks_spectral_penalty training.penalty=null}
  model_2: {like: model_1, overrides: training.penalty=l2}
  model_3: {like: model_1, overrides: training.penalty=spectral_radius}
  model_4: {like: model_1, overrides: training.penalty=spectral_abscissa}
  model_5: {like: model_1, overrides: training.penalty=eigenvalue_squares}
  model_6: {like: model_1, overrides: training.penalty=unstable_squares}

columns:
  - {label: Min, value: vpt.min, compare: false}
  - {label: Avg, value: vpt, better: higher}
  - {label: Max, value: vpt.max, compare: false}
rows:
  - {label: "1: no penalty", run: model_1, published: [3.29, 4.29, 5.71]}
  - {label: "2: mean squared weight", run: model_2, published: [3.29, 4.29, 5.71]}
  - {label: "3: spectral radius", run: model_3, published: [3.21, 3.72, 4.33]}
  - {label: "4: spectral abscissa", run: model_4, published: [1.96, 3.14, 4.17]}
  - {label: "5: squared eigenvalues", run: model_5, published: [2.12, 3.54, 5.25]}
  - {label: "6: squared positive real parts", run: model_6, published: [2.58, 3.72, 4.96]}

conclusions:
  - {claim: Eigenvalue penalties do worse than no penalty., first: model_1, second: [model_3, model_4, model_5, model_6]}
