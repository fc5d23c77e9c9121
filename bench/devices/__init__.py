"""Races on a device, with the data already there and the kernels compiled."""
