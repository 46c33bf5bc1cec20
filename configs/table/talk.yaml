title: "The talk: closures that conserve energy, against others with as many unknowns"
metric: rmse
seeds: 5
note: >-
  Each seed forecasts 20 unseen simulations. The structured model has u and s on 30 (KdV) or 40 (Burgers) cells, and the
  others have u on twice as many; all are scored on the smaller grid. Drifts are the largest along a forecast, of the mean
  of u and of the relative energy: for KdV from the start, and for Burgers, which is forced, from the reference.

runs:
  kdv: {overrides: +experiment=kdv_energy evaluation.cells=30}
  kdv_cnn: {like: kdv, overrides: pde.subgrid=null pde.cells=60 network=with_rate, fast: scaling.rate_scale=6}
  kdv_smagorinsky:
    like: kdv_cnn
    overrides: network=smagorinsky
    fast: &one_constant training.optimiser=adam training.updates=200 training.stages.derivatives.updates=200
  kdv_long: {of: kdv, overrides: &long evaluation.steps=1000}
  kdv_cnn_long: {of: kdv_cnn, overrides: *long}
  kdv_smagorinsky_long: {of: kdv_smagorinsky, overrides: *long}
  burgers: {overrides: +experiment=burgers_energy evaluation.cells=40}
  burgers_cnn: {like: burgers, overrides: pde.subgrid=null pde.cells=80 network=with_rate, fast: scaling.output_scale=4}
  burgers_smagorinsky: {like: burgers_cnn, overrides: network=smagorinsky, fast: *one_constant}

columns:
  - {label: RMSE, value: rmse, digits: 3}
  - {label: Median RMSE, value: rmse.median, digits: 3}
  - {label: Momentum drift, value: balance.momentum_drift, digits: 1, scientific: true}
  - {label: Energy drift, value: balance.energy_drift, digits: 1, scientific: true}
rows:
  - {label: "KdV to t = 10: no closure", run: kdv_cnn.baseline}
  - {label: "KdV to t = 10: Smagorinsky", run: kdv_smagorinsky}
  - {label: "KdV to t = 10: plain CNN", run: kdv_cnn}
  - {label: "KdV to t = 10: structured", run: kdv}
  - {label: "KdV to t = 50: no closure", run: kdv_cnn_long.baseline}
  - {label: "KdV to t = 50: Smagorinsky", run: kdv_smagorinsky_long}
  - {label: "KdV to t = 50: plain CNN", run: kdv_cnn_long}
  - {label: "KdV to t = 50: structured", run: kdv_long}
  - {label: "Burgers: no closure", run: burgers_cnn.baseline}
  - {label: "Burgers: Smagorinsky", run: burgers_smagorinsky}
  - {label: "Burgers: plain CNN", run: burgers_cnn}
  - {label: "Burgers: structured", run: burgers}

conclusions:
  - {claim: On KdV the structured model beats Smagorinsky., first: kdv, second: kdv_smagorinsky}
  - {claim: On KdV the structured model beats the plain CNN., first: kdv, second: kdv_cnn}
  - {claim: It does so at five times the training horizon., first: kdv_long, second: kdv_cnn_long}
  - {claim: On Burgers the structured model beats Smagorinsky., first: burgers, second: burgers_smagorinsky}
  - {claim: On Burgers the structured model beats the plain CNN., first: burgers, second: burgers_cnn}

figures:
  - {kind: profiles, runs: [kdv, kdv_cnn, kdv_smagorinsky, kdv_cnn.baseline], labels: &all [structured, plain CNN, Smagorinsky, no closure],
     caption: "KdV from an unseen start."}
  - {kind: subgrid, runs: kdv, caption: "KdV: the true and the learned u and s."}
  - {kind: energy, runs: [kdv_long, kdv_cnn_long], labels: &two [structured, plain CNN],
     caption: "KdV to five times the training horizon. The reference is the fine solution, split on 30 cells; the plain CNN has 60."}
  - {kind: profiles, runs: [burgers, burgers_cnn, burgers_smagorinsky, burgers_cnn.baseline], labels: *all,
     caption: "Burgers with an unseen inflow and forcing."}
  - {kind: subgrid, runs: burgers, caption: "Burgers: the true and the learned u and s."}
  - {kind: energy, runs: [burgers, burgers_cnn], labels: *two,
     caption: "Burgers' energy. The reference is the fine solution, split on 40 cells; the plain CNN has 80."}
