"""What goes into a file, in any format."""

import json
from dataclasses import dataclass

from torch import Tensor

from closure.export.parts import Case, Inputs, Part
from closure.keys import Plain

FORMAT = 1
DESCRIPTION, TEST = "closure.json", "closure_test.json"


@dataclass(frozen=True)
class Payload:
    """The `part` is traced on the `example`. The file carries the `test`, with a `tolerance` for each channel."""

    part: Part
    example: Inputs
    description: Plain
    test: Case
    tolerance: Tensor

    @property
    def has_free_batch(self) -> bool:
        return self.description["batch"] is None

    @property
    def has_free_cells(self) -> bool:
        return self.description["free_cells"]

    def texts(self) -> dict[str, str]:
        inputs = {name: x.tolist() for name, x in zip(self.part.input_names, self.test.inputs, strict=True)}
        test = {"inputs": inputs, "output": self.test.output.tolist(), "tolerance": self.tolerance.tolist()}
        return {DESCRIPTION: json.dumps(self.description), TEST: json.dumps({"format": FORMAT} | test)}
