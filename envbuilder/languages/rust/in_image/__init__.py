"""The Rust test driver and the dependency resolver, which run inside images.

The host imports the parsing modules too, so that it splits a file exactly as the driver reads it.
"""
