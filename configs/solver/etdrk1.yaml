method: etdrk1
