method: etdrk2
