"""Repair agents: the agent, tracing for Rust, and skills distilled from its failures."""
