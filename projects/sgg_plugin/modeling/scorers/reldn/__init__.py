"""RelDN (Zhang et al., CVPR 2019): three modules whose logits add up, and contrastive losses."""

from .contrastive import ContrastiveLosses, contrastive_losses
from .scorer import RelDNScorer
from .semantic import SemanticModule
from .spatial import SpatialModule
from .visual import VisualModule
