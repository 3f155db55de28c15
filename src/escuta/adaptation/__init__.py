"""Fitting features or Gaussians to a speaker."""
