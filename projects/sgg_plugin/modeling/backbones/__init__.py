"""Backbones beyond detectron2's own."""

from .timm_backbone import TimmBackbone
