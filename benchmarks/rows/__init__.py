"""The benchmark's rows. Each module has `ROWS`, a dict of name -> (device -> Comparison)."""
