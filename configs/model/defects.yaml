# u+ = solver step of f + dt NN(past states, u, what the solver missed on the past steps)
kind: discrete
memory: 2
defects: true
