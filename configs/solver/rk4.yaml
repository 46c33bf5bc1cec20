method: rk4
