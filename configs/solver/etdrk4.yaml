method: etdrk4
