"""Where work runs on Ray, and the stages that need it. No other package imports Ray."""
