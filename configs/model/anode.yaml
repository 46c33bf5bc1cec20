# d(u, h)/dt = (f(u), -decay h) + NN(u, h)
kind: continuous
memory: 3
