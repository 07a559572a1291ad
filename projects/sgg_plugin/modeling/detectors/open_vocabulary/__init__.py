"""A detector for any class names: frozen OWL-ViT and DETR under a small trained head."""

from .detector import OpenVocabularyDetector
from .name_check import NameCheck
