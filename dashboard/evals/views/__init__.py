"""The pages of evals, replays and trials. The services that they call check access."""
