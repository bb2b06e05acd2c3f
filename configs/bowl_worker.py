"""A plain HpBandSter worker for hpbandster.json: python bowl_worker.py STUDY_FOLDER"""

import sys
import time

import numpy as np
from hpbandster.core.worker import Worker


class Bowl(Worker):
    def compute(self, config, budget, **_):
        time.sleep(budget / 100)
        return {"loss": np.square(config["x"] - 0.3) + 1 / budget, "info": {"budget": budget}}


worker = Bowl(run_id="bowl", host="127.0.0.1")
worker.load_nameserver_credentials(sys.argv[1])
worker.run()
