title: "Classical closures for the two-layer ocean, and what other fine runs score"
metric: rmse
note: >-
  The closures act beside the benchmark's filter. Backscatter has the best of 12 pairs of constants, as scored against the
  validation runs of the eddy regime. The published figures are by Ross et al., for their own constants.

runs:
  common: {overrides: +experiment=qg_eddy model=closure pde.filter_rate=6.5556e-3 training.max_updates=0, only: [fast]}
  backscatter: {like: common, overrides: network=backscatter network.constant=0.0837 network.share=1.25}
  backscatter_jets: {of: backscatter, overrides: pde.beta=1e-11 pde.drag=7e-8 pde.depth_ratio=0.1}

columns:
  - {label: Distribution score, value: distribution, better: higher, compare: false}
  - {label: Spectral score, value: spectral, better: higher, compare: false}
rows:
  - {label: "Eddies: backscatter", run: backscatter, within: climate, published: [0.67, 0.85]}
  - {label: "Eddies: other fine runs", run: backscatter, within: climate.ceiling}
  - {label: "Jets: backscatter", run: backscatter_jets, within: climate, published: [0.29, -0.14]}
  - {label: "Jets: other fine runs", run: backscatter_jets, within: climate.ceiling}
