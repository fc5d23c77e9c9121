"""The set `networks`: whole tensor networks, their orders and their slices."""
