"""SigLIP's image tower, whose vectors are compared with those of `SiglipTextEncoder`."""

import torch
from torch import Tensor
from torch.nn import functional as F

from .feature_cache import cached_features
from .hub import HubModel

SIGLIP = "google/siglip-base-patch16-224"
LOGIT_SCALE = 117.0  # SigLIP's own


class PhotoEncoder(HubModel):
    """One vector for a whole photo.

    Args:
        cache_dir: where to keep the vectors.
    """

    def __init__(self, name: str = SIGLIP, cache_dir: str | None = None) -> None:
        super().__init__("SiglipVisionModel", name, bfloat16_parts=[""])
        self.cache_dir = cache_dir
        self.side: int | None = None  # of its input, in place of the one that it was trained at

    def __call__(self, image: Tensor) -> Tensor:
        """The unit vector (width,) of an image (3, H, W) from 0 to 255."""
        return cached_features(self.cache_dir, self, image, self._run)["embedding"]

    @torch.no_grad()
    def _run(self, image: Tensor) -> dict[str, Tensor]:
        siglip = self.on(image.device)
        side = self.side or siglip.config.image_size
        pixels = F.interpolate(image[None].float(), (side, side), mode="bicubic", antialias=True)
        outputs = siglip(pixels / 127.5 - 1, interpolate_pos_encoding=bool(self.side))
        return {"embedding": F.normalize(outputs.pooler_output.float())[0]}
