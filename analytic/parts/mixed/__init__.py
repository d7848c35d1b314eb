"""The parts of the linear mixed model."""
