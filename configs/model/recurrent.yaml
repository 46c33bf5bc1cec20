# (u+, h+) = (solver step of f + dt NN, NN), from the last state, u, the last defect and h. For network=gru.
kind: discrete
memory: 1
defects: true
latent: 8
warmup: 12
