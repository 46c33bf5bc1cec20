# u+ = S(u) + dt NN(u, S(u)), where S solves f over dt.
kind: discrete
physics: true
prediction: true
