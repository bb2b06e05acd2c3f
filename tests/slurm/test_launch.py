"""`coord launch` on a real Slurm."""

import pytest

from coord.storage import checkpoints
from tests.support import slurm
from tests.support.machines import Fleet
from tests.support.rig import COORD, wait_for

pytestmark = pytest.mark.stack


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slurm")
    with (
        Fleet(folder, COORD_CHECKPOINT_SECONDS="900") as fleet,
        slurm.cluster(fleet) as fleet.slurm,
    ):
        fleet.redis()
        fleet.coordinator()
        yield fleet


def test_study_gets_a_worker_that_checkpoints_whenever_its_job_is_queued_again(site, tables):
    launcher = site.spawn([COORD, "launch", "--auto", "--workers", 1, "--cpus", 1, "--idle", 0])
    spec = {"data": tables["regression"], "params": {"learning_rate": 1e-6, "max_depth": 1}}
    spec |= {"search": {"algorithm": "none", "max_budget": 10**7}}
    wait_for(lambda: "Following" in site.log(launcher), "the launcher")
    assert not site.slurm("squeue", "-h")
    study = site.detach(spec | {"stop": {"trials": 1}})
    logs = site.folder / "home/store" / checkpoints.logs(study.state.signature)
    # By hand; and then as Slurm warns of the time limit.
    for attempt, command in enumerate([["scontrol", "requeue"], ["scancel", "--signal=USR2"]], 1):
        wait_for(lambda n=attempt: list(logs.glob(f"*/*-{n}.log")), "training", 60)
        [job] = site.slurm("squeue", "-h", "-o%i").split()
        site.slurm(*command, job)
        wait_for(lambda: site.slurm("squeue", "-h", "-o%T") == "PENDING", "the requeue", 50)
        assert f"slurm{job}  cpu   pending" in site.run("workers").stdout
        # Or in two minutes. Within the same second, the node would take it for the job that ended.
        site.slurm("scontrol", "update", f"JobId={job}", "StartTime=now+2")
    wait_for(lambda: list(logs.glob("*/*-3.log")), "training", 60)
    site.detach(spec | {"stop": {"trials": 1, "seconds": 1}})
    best = site.ended(study).best
    assert study.state.phase == "finished" and len(best.result.starts) == 2 and not best.crashes
    wait_for(lambda: not site.slurm("squeue", "-h"), "an empty queue", 40)
    assert site.log(launcher).count("Submitted") == 1 and launcher.poll() is None
    site.run("launch", "--stop")
    assert launcher.wait(20) == 0


def test_stop_ends_only_this_fleets_jobs(site):
    other = site.slurm("sbatch", "--parsable", "-c2", "--job-name=coord-cpu", "--wrap=sleep 200")
    wait_for(lambda: site.slurm("squeue", "-h", "-o%T") == "RUNNING", "another's job")
    options = ["--partition", "main", "--time", "1:30:00", "--memory", "2G", "--account", "lab"]
    ours = site.json("launch", "--workers", 2, *options)["jobs"]
    shown = site.slurm("squeue", "-h", "-j", ours[0], "-o%P %l %m %a %c")
    assert shown == "main 1:30:00 2G lab 2"
    listed = site.json("workers")
    assert {(one["id"], one["state"]) for one in listed} == {(job, "pending") for job in ours}
    assert site.json("launch", "--stop", "--pool", "gpu")["jobs"] == []
    assert sorted(site.json("launch", "--stop")["jobs"]) == ours
    assert site.slurm("squeue", "-h", "-o%i") == other
    site.slurm("scancel", other)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--partition", "none"], "Slurm refused the job"),
        (["--pool", "gpu"], "generic resource"),
        (["--account", "a\n#SBATCH --uid=0"], "--account: got"),
        (["--time", "soon"], "--time: got"),
        (["--memory", "8"], "with its unit"),
    ],
)
def test_wrong_option_is_named(site, options, words):
    assert words in site.run("launch", *options, status=2).stderr
