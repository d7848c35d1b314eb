"""Which model predicts best, whether it fits, and whether its prior matters."""
