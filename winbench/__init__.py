"""Rust for the Windows API: tasks run under Wine, verified solutions, and fine-tuning."""
