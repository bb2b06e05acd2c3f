"""Serve jobs to HpBandSter's own workers, through a Pyro nameserver."""
