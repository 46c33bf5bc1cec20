objective: derivative
