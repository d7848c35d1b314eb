"""The solvers' root finder, which expressions share."""

from bayeszoo.core.roots import newton

__all__ = ["newton"]
