"""How speed grows with threads: measured where there are cores, and simulated beyond them."""
