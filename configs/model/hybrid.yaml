# u+ = solver step of f + dt NN(u). With solver=euler, u+ = u + dt (f(u) + NN(u)).
kind: discrete
physics: true
