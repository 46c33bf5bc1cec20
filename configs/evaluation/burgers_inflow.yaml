steps: 250
channels: 1
diagnostics: [balance]
