method: tsit5
