# u_t = -u u_x + nu u_xx + f, with the conditions nu and f.
_target_: closure.CustomEquation
cells: 32
domain_extent: 6.283185307179586
linear: [0, 0, nu]
convection: 1.0
forcing: f
scheme: finite_difference
