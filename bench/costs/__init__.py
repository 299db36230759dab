"""Records timings for the cost model, and fits it to them."""
