# u+ = NN(u)
kind: direct
physics: false
