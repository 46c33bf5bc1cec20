title: "Table 6.4: sensitivity of the ANODEs' next snapshot to the observed and the latent state"
note: >-
  The sensitivity in h is the mean over latent channels, each perturbed alone. That is our reading: it fits the
  published figures, while perturbing all channels at once gives about the square root of their number times as much.
cause: {fast: "the scale of the latent state is free, so this figure belongs to one set of weights; the author's agree"}

runs:
  anode_1: {of: t6_3/anode_1, overrides: &sensitivity "evaluation.diagnostics=[input_sensitivity] evaluation.steps=1 evaluation.window_stride=null"}
  anode_3: {of: t6_3/anode_3, overrides: *sensitivity}
  anode_7: {of: t6_3/anode_7, overrides: *sensitivity}
  anode_15: {of: t6_3/anode_15, overrides: *sensitivity}
  delay_1: {of: t6_3/delay_1, overrides: *sensitivity}
  delay_3: {of: t6_3/delay_3, overrides: *sensitivity}
  delay_7: {of: t6_3/delay_7, overrides: *sensitivity}
  delay_15: {of: t6_3/delay_15, overrides: *sensitivity}
  spread: {of: t6_3/anode_3, overrides: "evaluation.diagnostics=[latent_spread] evaluation.steps=160 evaluation.window_stride=null"}

columns:
  - {label: Sensitivity in u, value: input_sensitivity.observed, digits: 4, tolerance: 0.05}
  - {label: Sensitivity in h, value: input_sensitivity.per_channel, digits: 4, tolerance: 0.2}
rows:
  - {label: "1", run: anode_1, published: [0.9792, 0.0239]}
  - {label: "3", run: anode_3, published: [0.9789, 0.0158]}
  - {label: "7", run: anode_7, published: [0.9796, 0.0087]}
  - {label: "15", run: anode_15, published: [0.9747, 0.0046]}

figures:
  - {kind: run, runs: spread, name: latent_spread, caption: "Figure 6.5: the spread that the initial latent state causes, with 3 latent channels."}
  - {kind: lag_sensitivity, runs: [delay_1, delay_3, delay_7, delay_15], caption: "Figure 6.6: the sensitivity of the delay models to each past snapshot."}
