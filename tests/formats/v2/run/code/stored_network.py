import torch


class Pointwise(torch.nn.Conv1d):
    def __init__(self, inputs, outputs, **unused):
        super().__init__(inputs, outputs, 1)
