# @package _global_
# Thesis 5.5.2: a pure neural ODE for Kuramoto-Sivashinsky, with a penalty on its predicted eigenvalues.
defaults:
  - _self_
  - override /recipe: ks_spectral_penalty/${protocol}
  - override /pde: ks_finite_volume
  - override /data: ks
  - override /evaluation: ks
  - override /model: neural_ode
  - override /network: deep
  - override /solver: tsit5
  - override /training: derivative

name: ks_spectral_penalty
training: {snapshots: 65, batch_size: 64, penalty: spectral_radius, penalty_weight: 1.0e-6}
evaluation: {steps: 192}
published: {metric: vpt, value: 3.72, source: "Table 5.8, model 3, 10 trajectories"}
