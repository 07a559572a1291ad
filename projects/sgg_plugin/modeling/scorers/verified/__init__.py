"""The default model's scorer: a prior from names and boxes, with actions checked by SigLIP."""

from .prior import PairPrior
from .scorer import VerifiedScorer
