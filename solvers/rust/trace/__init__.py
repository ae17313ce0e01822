"""The tracer, which shows the calls of Rust functions as a tree, with their values.

It also runs in images, so it may import only tree-sitter and what `forger.tracer_files` ships.
"""
