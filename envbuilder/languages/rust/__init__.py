"""Rust environments: toolchains, vendored crates and Cargo targets."""
