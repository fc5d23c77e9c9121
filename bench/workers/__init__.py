"""The processes that the driver starts, one for each library."""
