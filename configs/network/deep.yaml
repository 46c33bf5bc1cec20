# Thesis Table 5.2: 853 parameters.
defaults: [convolutional, _self_]
hidden: [2, 4, 6, 8, 6, 4, 2]
difference: true
