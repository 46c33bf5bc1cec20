# u+ = u + dt NN(u)
kind: discrete
physics: false
