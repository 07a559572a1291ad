"""Annotation formats, a module each. A format's conventions end in its reader."""
