"""A trained model as a file that needs nothing of this package. docs/export.md describes the formats."""

from closure.export.formats import format_of
from closure.export.parts import Closure, Step, network_call
from closure.export.samples import Samples
from closure.export.writing import export

__all__ = ["Closure", "Samples", "Step", "export", "format_of", "network_call"]
