title: "Table 5.9: predicted and actual spectral radius and abscissa of the models of Table 5.8"
note: Predicted figures are those of the weights-only network. Actual figures are the largest over 256 test snapshots.
cause:
  fast: "these are other weights, trained with another optimiser, and spectra differ from one training to the next"
  thesis: "these are other weights, and spectra differ from one training to the next"

runs:
  model_1: {of: t5_8/model_1, overrides: &spectrum "evaluation.diagnostics=[spectrum] evaluation.steps=1"}
  model_2: {of: t5_8/model_2, overrides: *spectrum}
  model_3: {of: t5_8/model_3, overrides: *spectrum}
  model_4: {of: t5_8/model_4, overrides: *spectrum}
  model_5: {of: t5_8/model_5, overrides: *spectrum}
  model_6: {of: t5_8/model_6, overrides: *spectrum}

columns:
  - {label: Predicted radius, value: spectrum.predicted_radius, tolerance: 0.01}
  - {label: Actual radius, value: spectrum.actual_radius, tolerance: 0.1}
  - {label: Predicted abscissa, value: spectrum.predicted_abscissa, tolerance: 0.01}
  - {label: Actual abscissa, value: spectrum.actual_abscissa, tolerance: 0.1}
rows:
  - {label: "1: no penalty", run: model_1, published: [53.34, 7.36, 6.12, 0.47]}
  - {label: "2: mean squared weight", run: model_2, published: [53.19, 7.36, 6.10, 0.47]}
  - {label: "3: spectral radius", run: model_3, published: [0.39, 6.40, 0.39, 0.47]}
  - {label: "4: spectral abscissa", run: model_4, published: [41.04, 7.31, 0.01, 0.47]}
  - {label: "5: squared eigenvalues", run: model_5, published: [0.03, 7.04, 0.03, 0.47]}
  - {label: "6: squared positive real parts", run: model_6, published: [41.03, 7.39, 0.05, 0.47]}
