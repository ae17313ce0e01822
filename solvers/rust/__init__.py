"""What the repair agent has for Rust: a reproduction project and a tracer."""
