# du/dt = NN(u)
kind: continuous
physics: false
