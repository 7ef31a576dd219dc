"""Device source, installed as package data."""
