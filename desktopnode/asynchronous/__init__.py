"""The desktop node for asyncio apps. It has no logic of its own: each call is the blocking one, on a thread."""
