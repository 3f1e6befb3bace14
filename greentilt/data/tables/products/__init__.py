"""From a shop's product export to a catalog: variants, ids, weights and footprints."""
