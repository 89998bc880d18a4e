"""Recipes from files, and the built-in ones."""

from redraft.files.recipes.loader import available_recipes, load_recipe, parse_check

__all__ = ["available_recipes", "load_recipe", "parse_check"]
