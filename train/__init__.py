"""Desktop training: catalogues, splits, transforms, networks, one loop and one scorer."""
