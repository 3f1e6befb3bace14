"""Tables, ids and splits, metrics, backbones, training and top-K. Nothing here needs Ray."""
