"""Global, shared and tensor memory."""
