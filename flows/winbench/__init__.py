"""The flows of winbench: check, evaluate, collect, and the study that joins them."""
