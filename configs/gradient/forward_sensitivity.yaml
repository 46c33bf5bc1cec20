method: forward_sensitivity
