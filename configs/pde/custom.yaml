# u_t = sum_j linear[j] d^j u / dx^j - convection u u_x + sum_m reaction[m] u^m
defaults: [own, _self_]
_target_: closure.CustomEquation
linear: []
convection: 0.0
reaction: []
scheme: spectral  # or finite_difference
