title: "The climate of the two-layer ocean, and of its jet regime under the same weights"
metric: rmse
seeds: 3
include: [ocean_classical]
note: >-
  A score is 1 if the closed runs match the fine ones, and 0 if they are no closer than the benchmark's coarse model. The
  published figures are the best of any model of Ross et al. (J. Adv. Model. Earth Syst. 15, 2023), as means over single runs.

runs:
  eddy: {overrides: "+experiment=qg_eddy evaluation.diagnostics=[climate,cost]", only: [fast]}
  jets: {of: eddy, overrides: pde.beta=1e-11 pde.drag=7e-8 pde.depth_ratio=0.1}

columns:
  - {label: Distribution score, value: distribution, better: higher, compare: false}
  - {label: Spectral score, value: spectral, better: higher, compare: false}
rows:
  - {label: Eddies, run: eddy, within: climate, published: [0.71, 0.85]}
  - {label: Jets, run: jets, within: climate, published: [0.33, 0.50]}

figures:
  - {kind: run, runs: eddy, name: climate_spectral, caption: The spectra of the eddy regime.}
  - {kind: run, runs: eddy, name: climate_distribution, caption: Its distributions.}
  - {kind: run, runs: jets, name: climate_spectral, caption: The spectra of the jet regime.}
