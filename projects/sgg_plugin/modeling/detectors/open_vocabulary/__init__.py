"""A detector for any class names: frozen OWL-ViT and DETR under a small trained head."""

from .detector import OpenVocabularyDetector

__all__ = ["OpenVocabularyDetector"]
