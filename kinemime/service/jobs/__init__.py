"""Long work that a client submits and then polls. Start with `queue`; `work` is what a job does in its worker."""
