"""Typed change events, made from the journal and delivered to each subscriber at its own pace."""
