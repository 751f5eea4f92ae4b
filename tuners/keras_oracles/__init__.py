"""Swarm and zeroth-order searches: Oracles in ``oracles``, plain NumPy in ``searches``."""
