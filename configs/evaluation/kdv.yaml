steps: 200
channels: 1
diagnostics: [balance]
