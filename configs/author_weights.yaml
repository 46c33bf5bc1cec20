# Which of the author's published weights belong to which settings. The first entry whose conditions, and
# those of its group, all hold is the one. Indices are as h5py shows the datasets.
- file: burgers.jld2
  dataset: params
  when: {pde._target_: closure.Burgers, network.hidden: [2]}
  entries:
    - {when: {model.kind: direct, network.difference: false}, index: [0, 0]}
    - {when: {model.kind: discrete, model.physics: false, network.difference: false}, index: [0, 1]}
    - {when: {model.kind: discrete, model.physics: false, network.difference: true}, index: [0, 2]}
    - {when: {model.kind: discrete, model.physics: true, network.difference: false}, index: [0, 3]}
    - {when: {model.kind: discrete, model.physics: true, network.difference: true}, index: [0, 4]}
    - {when: {model.kind: continuous, model.physics: false, network.difference: false}, index: [0, 5]}
    - {when: {model.kind: continuous, model.physics: false, network.difference: true}, index: [0, 6]}
    - {when: {model.kind: continuous, model.physics: true, network.difference: false}, index: [0, 7]}
    - {when: {model.kind: continuous, model.physics: true, network.difference: true}, index: [0, 8]}
- file: burgers.jld2
  dataset: params
  when: {pde._target_: closure.Burgers, network.hidden: [4, 6, 6, 4, 2]}
  entries:
    - {when: {model.kind: direct, network.difference: false}, index: [1, 0]}
    - {when: {model.kind: discrete, model.physics: false, network.difference: false}, index: [1, 1]}
    - {when: {model.kind: discrete, model.physics: false, network.difference: true}, index: [1, 2]}
    - {when: {model.kind: discrete, model.physics: true, network.difference: false}, index: [1, 3]}
    - {when: {model.kind: discrete, model.physics: true, network.difference: true}, index: [1, 4]}
    - {when: {model.kind: continuous, model.physics: false, network.difference: false}, index: [1, 5]}
    - {when: {model.kind: continuous, model.physics: false, network.difference: true}, index: [1, 6]}
    - {when: {model.kind: continuous, model.physics: true, network.difference: false}, index: [1, 7]}
    - {when: {model.kind: continuous, model.physics: true, network.difference: true}, index: [1, 8]}
- file: ks-eigenvalue.jld2
  dataset: params
  when: {pde.scheme: finite_volume, model.kind: continuous, network.difference: true, model.physics: false,
         training.objective: derivative, network.hidden: [2, 4, 6, 8, 6, 4, 2]}
  entries:
    - {when: {training.penalty: l2}, index: [0, 0]}
    - {when: {training.penalty: null}, index: [0, 1]}
    - {when: {training.penalty: spectral_radius}, index: [0, 2]}
    - {when: {training.penalty: spectral_abscissa}, index: [0, 3]}
    - {when: {training.penalty: eigenvalue_squares}, index: [0, 4]}
    - {when: {training.penalty: unstable_squares}, index: [0, 5]}
- file: ks-derivative-fitting.jld2
  dataset: params
  when: {pde.scheme: finite_volume, model.kind: continuous, network.difference: true,
         training.objective: derivative, training.labels: stored}
  entries:
    - {when: {model.physics: false}, index: [0]}
    - {when: {model.physics: true}, index: [1]}
- file: ks-trajectory-fitting.jld2
  dataset: params
  when: {pde.scheme: finite_volume, model.kind: continuous, network.difference: true,
         training.objective: trajectory, training.loss_decay: 0}
  entries:
    - {when: {model.physics: false, training.keep: last, training.unroll: 24}, index: [0, 0, 2]}
    - {when: {model.physics: false, training.keep: last, training.unroll: 144}, index: [0, 0, 1]}
    - {when: {model.physics: false, training.keep: best, training.unroll: 24}, index: [0, 1, 2]}
    - {when: {model.physics: false, training.keep: best, training.unroll: 144}, index: [0, 1, 1]}
    - {when: {model.physics: true, training.keep: last, training.unroll: 24}, index: [1, 0, 2]}
    - {when: {model.physics: true, training.keep: last, training.unroll: 144}, index: [1, 0, 1]}
    - {when: {model.physics: true, training.keep: best, training.unroll: 24}, index: [1, 1, 2]}
    - {when: {model.physics: true, training.keep: best, training.unroll: 144}, index: [1, 1, 1]}
- file: ks-pseudospectral.jld2
  dataset: params
  when: {pde.scheme: spectral, model.kind: continuous, model.physics: true, network.difference: true,
         training.objective: trajectory}
  entries:
    - {when: {training.unroll: 1}, index: [0]}
    - {when: {training.unroll: 2}, index: [1]}
    - {when: {training.unroll: 4}, index: [2]}
    - {when: {training.unroll: 8}, index: [3]}
    - {when: {training.unroll: 15}, index: [4]}
    - {when: {training.unroll: 30}, index: [5]}
    - {when: {training.unroll: 60}, index: [6]}
    - {when: {training.unroll: 90}, index: [7]}
    - {when: {training.unroll: 100}, index: [8]}
    - {when: {training.unroll: 110}, index: [9]}
    - {when: {training.unroll: 120}, index: [10]}
- file: lorenz96.params.jld2
  dataset: bestrefparams
  when: {pde._target_: closure.Lorenz96, model.physics: true, network.difference: false}
  entries:
    - {when: {model.kind: continuous, model.memory: 0}, index: []}
- file: lorenz96.params.jld2
  dataset: bestparams
  when: {pde._target_: closure.Lorenz96, model.physics: true, network.difference: false}
  entries:
    - {when: {model.kind: discrete, model.memory: 1}, index: [0]}
    - {when: {model.kind: discrete, model.memory: 3}, index: [1]}
    - {when: {model.kind: discrete, model.memory: 7}, index: [2]}
    - {when: {model.kind: discrete, model.memory: 15}, index: [3]}
    - {when: {model.kind: continuous, model.memory: 1}, index: [4]}
    - {when: {model.kind: continuous, model.memory: 3}, index: [5]}
    - {when: {model.kind: continuous, model.memory: 7}, index: [6]}
    - {when: {model.kind: continuous, model.memory: 15}, index: [7]}
