"""From a shop's order lines or events to a log: guests, kinds of event, returns and fees."""
