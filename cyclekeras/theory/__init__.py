"""Is a pair of conditionals compatible, and what joint does it define?

Tables and linear Gaussian pairs need only NumPy and SciPy: nothing here imports Keras up front.
"""

from cyclekeras.theory.dirac import DiracVerdict, check_dirac, check_dirac_table
from cyclekeras.theory.linear_gaussian import (
    GaussianJoint,
    GaussianVerdict,
    LinearGaussian,
    check_linear_gaussian,
)
from cyclekeras.theory.tables import Support, TableVerdict, Witness, check_tables
from cyclekeras.theory.trained import (
    ActiveDimensions,
    CompatibilityReport,
    active_dimensions,
    compatibility_report,
)

__all__ = [
    "ActiveDimensions",
    "CompatibilityReport",
    "DiracVerdict",
    "GaussianJoint",
    "GaussianVerdict",
    "LinearGaussian",
    "Support",
    "TableVerdict",
    "Witness",
    "active_dimensions",
    "check_dirac",
    "check_dirac_table",
    "check_linear_gaussian",
    "check_tables",
    "compatibility_report",
]
