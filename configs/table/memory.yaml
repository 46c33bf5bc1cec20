title: "Does memory help on Lorenz-96?"
include: [stochastic]
seeds: 3
note: >-
  The rows from Memoryless to GRU train like l96_best, but for 4,000 updates. Every model
  forecasts the same windows of 400 test trajectories.

runs:
  record: {like: records/l96}
  common: {overrides: +experiment=l96_best training.updates=4000 training.validate_every=500 training.learning_rate=5e-3, only: [fast]}
  thesis_size: {overrides: +experiment=l96_memoryless data.validation.trajectories=100 data.test.trajectories=400, only: [fast]}
  polynomial: {like: thesis_size, overrides: network=polynomial training.optimiser=adam training.learning_rate=3e-2}
  convolutional: {like: common, overrides: "model.latent=0 model.defects=false network=convolutional network.hidden=[32,32] network.width=3"}
  memoryless: {like: convolutional, overrides: "model.kind=continuous model.memory=0 network.width=5 network.hidden=[24,24]"}
  delay: {like: convolutional, overrides: model.memory=3}
  anode: {like: convolutional, overrides: model.kind=continuous model.memory=3}
  defects: {like: convolutional, overrides: model.memory=3 model.defects=true}
  recurrent: {like: common, overrides: model.latent=16}

columns:
  - {label: VPT, value: vpt}
  - {label: Parameters, value: parameters, digits: 0}
rows:
  - {label: No closure, run: thesis_size.baseline}
  - {label: Polynomial, run: polynomial}
  - {label: Thesis's memoryless, run: thesis_size}
  - {label: Memoryless, run: memoryless}
  - {label: Delay, run: delay}
  - {label: ANODE, run: anode}
  - {label: Delay with defects, run: defects}
  - {label: GRU, run: recurrent}
  - {label: l96_best, run: record}

conclusions:
  - {claim: A memoryless network beats the polynomial., first: memoryless, second: polynomial}
  - {claim: Past states beat no memory., first: delay, second: memoryless}
  - {claim: The ANODE beats no memory., first: anode, second: memoryless}
  - {claim: Past defects beat past states alone., first: defects, second: delay}
  - {claim: The GRU beats no memory., first: recurrent, second: memoryless}
  - {claim: l96_best beats the memoryless network., first: record, second: memoryless}
  - {claim: l96_best beats the thesis's memoryless network., first: record, second: thesis_size}

figures:
  - {kind: columns, columns: [VPT], caption: VPT on Lorenz-96 by kind of memory.}
