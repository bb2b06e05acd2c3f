"""A worker in the pool gpu whose card is its CPU. As with pip's wheels, LightGBM cannot use it."""

import os

from workers.__main__ import main
from workers.options import Options

if __name__ == "__main__":
    from workers import devices

    os.environ["CUDA_VISIBLE_DEVICES"] = "0"
    devices.agree = lambda probes: {"xgboost": {"device": "cpu"}, "mlp": {"device": "cpu"}}
    os._exit(main(Options(pool="gpu", threads=1, allow_code=True)))
