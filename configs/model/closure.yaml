# du/dt = f(u) + NN(u)
kind: continuous
physics: true
