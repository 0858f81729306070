"""Reads a trace, and draws it as one HTML page. docs/traces.md describes both."""
