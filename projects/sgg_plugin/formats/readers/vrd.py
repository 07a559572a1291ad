"""Stanford VRD: each file name maps to relations that carry their own two boxes."""

from ..vrd_layout import is_vrd as recognise
from ..vrd_layout import read_vrd as read

__all__ = ["read", "recognise"]
