"""Reusable layers that know nothing of any one method."""
