"""Carrying commits, clones and files from one host to another."""
