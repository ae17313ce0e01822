"""The one way to run tests: an `eval_script`, in an offline container."""
