"""Generalised linear models. `logistic` is the binomial one, under a name of its own."""
