"""One small rule for each ATen operator. PyTorch's own decompositions reduce the others to these."""

from kassay._trace.rules import gathers, pointwise, reductions, views, windows
from kassay._trace.rules.table import RULES, Result

__all__ = ["RULES", "Result", "gathers", "pointwise", "reductions", "views", "windows"]
