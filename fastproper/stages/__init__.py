"""The steps that learners chain together."""
