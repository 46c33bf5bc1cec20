# u_t = sum_j linear[j] d^j u / dx^j - convection u u_x + sum_m reaction[m] u^m + forcing
defaults: [own, _self_]
_target_: closure.CustomEquation
linear: []
convection: 0.0
reaction: []
forcing: null  # the name of a condition, as any coefficient may be
scheme: spectral  # or finite_difference
