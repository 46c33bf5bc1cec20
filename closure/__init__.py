"""Neural closure models in PyTorch: learned terms that make a coarse simulation track a fine one."""

import lazy_loader

__version__ = "0.1.0"

# The names in __init__.pyi are imported on first use, so that the command line answers --help without loading torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
