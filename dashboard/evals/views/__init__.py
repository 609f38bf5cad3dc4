"""The pages. They translate; the services that they call check access."""
