"""The part of the audit that needs a model. The model only proposes, and a run decides."""
