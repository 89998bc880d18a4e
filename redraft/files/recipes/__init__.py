"""Recipes from files, and the built-in ones."""
