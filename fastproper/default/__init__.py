"""The default learner: what runs around Algorithm 1 to make it practical. `learner` reads from the top."""
