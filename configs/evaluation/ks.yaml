steps: 336
lyapunov_time: 12.0
