steps: auto
context: auto
window_stride: auto
