"""The branch and base that a task was asked for with, against which its host's word is checked."""

VERSION_9 = """
    ALTER TABLE tasks ADD COLUMN asked_refs BLOB;
"""
