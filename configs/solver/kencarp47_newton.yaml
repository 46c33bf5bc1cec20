method: kencarp47_newton
