"""A tiny static blog."""

VERSION = "1.0"
