method: backsolve_adjoint
