method: backprop
