method: quadrature_adjoint
