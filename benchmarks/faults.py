"""Faults to plant in the twins: the file, the right text, and the wrong text."""

FAULTS = {
    "coin, exact: heads in both parameters": (
        "analytic/coin.py",
        "b + tails)\n        self",
        "b + heads)\n        self",
    ),
    "coin, PyMC: a prior's parameter off by one": (
        "models/coin.py",
        "alpha=a, beta=b)",
        "alpha=a + 1, beta=b)",
    ),
    "die, exact: the mean given as the MAP": (
        "analytic/die.py",
        "self.alpha - 1, np",
        "self.alpha, np",
    ),
    "die, PyMC: the counts reversed": (
        "models/die.py",
        '"counts_seen", counts,',
        '"counts_seen", counts[::-1],',
    ),
    "linear, exact: no Jacobian for log sigma": (
        "analytic/linear.py",
        "log_density(t) + t\n",
        "log_density(t)\n",
    ),
    "linear, PyMC: a variance for an sd": (
        "models/linear.py",
        "mu=mean, sigma=sd,",
        "mu=mean, sigma=sd**2,",
    ),
    "linear, PyMC: a dropped row": (
        "models/linear.py",
        "    with pm.Model(",
        "    X, y = X[1:], y[1:]\n    with pm.Model(",
    ),
    "logistic, exact: a term lost from the likelihood": (
        "analytic/solvers/glm/families.py",
        "(y - trials) * eta) - trials * rest",
        "(y - trials) * eta) - y * rest",
    ),
    "logistic, PyMC: the lecture's sign slip": (
        "models/logistic.py",
        "extras, logit_p=log_odds)",
        "extras, logit_p=-log_odds)",
    ),
    "network, PyMC: a transposed table": (
        "models/network.py",
        "(node.table)[parents]",
        "(node.table)[parents[::-1]]",
    ),
}
