# ETDRK4 for an equation with a linear part, and otherwise RK4, at a step that is tried on the training data.
method: auto
step: auto
