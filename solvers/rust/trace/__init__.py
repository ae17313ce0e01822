"""Call trees of Rust functions. This also runs in images, with only tree-sitter to import."""
