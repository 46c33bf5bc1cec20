steps: 320
context: 40
window_stride: 40
lyapunov_time: 0.8
