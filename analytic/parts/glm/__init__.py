"""The posteriors and predictions that `logistic` and `glm` share."""
