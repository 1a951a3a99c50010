"""How fast the product is, each figure beside its peer."""
