title: "The Kolmogorov records on other flows, as they are and after fine-tuning"
metric: correlation_time
note: >-
  Each figure is a correlation time. Decaying flow has no forcing and no drag. The doubled domain has 128 x 128 cells of
  the same size. Half the viscosity doubles the Reynolds number. Fine-tuning is 300 updates on new data of that flow.

runs:
  best: {like: records_flow/best}
  memoryless: {like: records_flow/memoryless}
  best_decaying:
    of: best
    overrides: &decaying >-
      pde.forcing=0 pde.drag=0 data.early_spin_up=40 evaluation.steps=360 data.train={trajectories:4,snapshots:241}
      data.validation={trajectories:1,snapshots:401} data.test={trajectories:16,snapshots:401}
  best_doubled:
    of: best
    overrides: &doubled >-
      pde.domain_extent=12.566370614359172 pde.cells=[128,128] evaluation.steps=180 data.train={trajectories:1,snapshots:241}
      data.validation={trajectories:1,snapshots:221} data.test={trajectories:6,snapshots:221}
  best_faster:
    of: best
    overrides: &faster >-
      pde.viscosity=5e-4 evaluation.steps=180 data.train={trajectories:4,snapshots:241}
      data.validation={trajectories:2,snapshots:221} data.test={trajectories:24,snapshots:221}
  memoryless_decaying: {of: memoryless, overrides: *decaying}
  memoryless_doubled: {of: memoryless, overrides: *doubled}
  memoryless_faster: {of: memoryless, overrides: *faster}
  best_decaying_tuned:
    tunes: best
    overrides: *decaying
    fast: &tuning training.updates=300 training.ramp=false training.learning_rate=1e-3 training.validate_every=300
  best_doubled_tuned:
    tunes: best
    overrides: *doubled
    fast: &tuning_doubled >-
      training.updates=300 training.ramp=false training.learning_rate=1e-3 training.validate_every=300
      training.batch_size=1 training.loss_waves=12
  best_faster_tuned: {tunes: best, overrides: *faster, fast: *tuning}
  memoryless_decaying_tuned: {tunes: memoryless, overrides: *decaying, fast: *tuning}
  memoryless_doubled_tuned: {tunes: memoryless, overrides: *doubled, fast: *tuning_doubled}
  memoryless_faster_tuned: {tunes: memoryless, overrides: *faster, fast: *tuning}

columns:
  - {label: Decaying, value: correlation_time, better: higher}
  - {label: Doubled domain, value: correlation_time, better: higher}
  - {label: Half the viscosity, value: correlation_time, better: higher}
rows:
  - {label: No network, run: [best_decaying.baseline, best_doubled.baseline, best_faster.baseline]}
  - {label: "Memoryless, as it is", run: [memoryless_decaying, memoryless_doubled, memoryless_faster]}
  - {label: "Memoryless, fine-tuned", run: [memoryless_decaying_tuned, memoryless_doubled_tuned, memoryless_faster_tuned]}
  - {label: "With history, as it is", run: [best_decaying, best_doubled, best_faster]}
  - {label: "With history, fine-tuned", run: [best_decaying_tuned, best_doubled_tuned, best_faster_tuned]}
