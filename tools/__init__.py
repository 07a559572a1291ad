"""Scripts. This file keeps an installed package called `tools` from hiding them."""
