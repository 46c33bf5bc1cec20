# Without a Jacobian the iteration converges only for short steps, which adaptive control finds.
method: kencarp47_anderson
adaptive: true
