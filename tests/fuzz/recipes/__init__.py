"""The steps that random programs are made of. To cover another op, add a function to one of these files.

A recipe draws its operands from the writer, writes some ops, and gives the arrays and scalars that later steps may use.
"""

from fuzz.recipes import maps, movement, reductions, stencils
from fuzz.recipes.control import CONTROL
from fuzz.recipes.table import RECIPES

__all__ = ["CONTROL", "RECIPES", "maps", "movement", "reductions", "stencils"]
