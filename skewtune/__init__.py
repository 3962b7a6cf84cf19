"""Tune classifiers for imbalanced tables.

Each name is imported on first use, so that the estimators load no Ray and `--help` loads no torch.
`__init__.pyi` lists them, for this module and for type checkers alike.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
