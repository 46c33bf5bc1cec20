# u+ = solver step of f + dt NN(past states, u)
kind: discrete
memory: 3
