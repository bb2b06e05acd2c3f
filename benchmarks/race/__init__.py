"""Race coord against other tuners: the same files, cores and wall-clock time, one at a time."""

# name: (module, caption)
TUNERS = {
    "coord": ("ours", "coord"),
    "optuna": ("optuna_tpe", "Optuna"),
    "flaml": ("flaml_cfo", "FLAML"),
    "tune": ("tune_asha", "Ray Tune"),
    "stock": ("stock_bohb", "stock stack"),
    "untuned": ("untuned", "untuned"),
    "cold": ("ours", "coord, cold start"),
    "ensemble": ("ours", "coord, ensemble of 8"),
}
PEERS = ("optuna", "flaml", "tune", "stock", "untuned")
