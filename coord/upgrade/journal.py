"""Journals of formats 1 to 6.

They had one type of job and one of result, and a last job described the model in one of three
ways: as a blend's weights by trial, as an ensemble's by job, or as one model's key.
"""

from typing import Any

import numpy as np

Json = dict[str, Any]

TYPED_JOBS = 7  # The format that this module gives.


def submitted(event: Json) -> Json:
    """Upgrade a `submitted` event of any format. It needs none of the events before it."""
    plan = event["plan"]
    if not plan.get("training") or "promotion" in plan:
        return event
    rules = _member_rules(plan, event["settings"])
    return event | {"plan": plan | {"promotion": _promotion(plan), "members": rules}}


def is_old_job(queued: Json) -> bool:
    """Say whether a `queued` event needs an `Upgrader`, where its format is not at hand."""
    return "parent" in queued["job"] and "keep_threshold" not in queued["job"]


class Upgrader:
    """Upgrades one journal's events, in order. An old result needs the events before it."""

    def __init__(self) -> None:
        self._plan: Json = {}
        self._jobs: dict[str, Json] = {}  # By id, as they were written.
        self._results: dict[str, Json] = {}  # Likewise.
        self._refused_trials: set[int] = set()  # Their refits disagreed with their folds.

    def event(self, event: Json, version: int) -> Json:
        if version >= TYPED_JOBS:
            return event
        if event["kind"] == "submitted":
            self._plan = event["plan"]
            return submitted(event)
        if event["kind"] == "queued":
            self._jobs[event["job"]["id"]] = event["job"]
            return event | {"job": self._job(event["job"])}
        if event["kind"] == "finished" and event.get("result"):
            job = self._jobs[event["job"]]
            result = event["result"] | {"starts": self._starts(job, event)}
            self._results[job["id"]] = result
            return event | {"result": self._result(job, result)}
        return event

    def _job(self, job: Json) -> Json:
        kind = job.get("kind", "search")
        if kind == "refit":
            scored = [self._model(member["job"]) for member in job.get("members", [])]
            return job | {"scored": scored}
        if kind in ("blend", "final"):
            return self._selection_job(job)
        thresholds = {"keep_threshold": job.get("bar"), "pruning_threshold": job.get("rival")}
        return job | thresholds | {"kind": kind}

    def _selection_job(self, job: Json) -> Json:
        # A study that reused a search kept the other study's final job under this name.
        is_final = job["kind"] == "final" and not job["id"].startswith("final-earlier-")
        if job.get("candidates"):
            candidates = [self._bagged(candidate) for candidate in job["candidates"]]
        else:
            best_of_trial: dict[int, Json] = {}
            for job_id in _offered_jobs(job):  # The best comes first.
                best_of_trial.setdefault(self._jobs[job_id]["trial"], self._whole(job_id))
            candidates = list(best_of_trial.values())
        return {
            "kind": "final" if is_final else "selection",
            "id": job["id"],
            "candidates": candidates,
            "untuned": self._bagged(job["untuned"]) if job.get("untuned") else None,
            "optimism": job.get("optimism", 0),
        }

    def _bagged(self, candidate: Json) -> Json:
        """Upgrade a blend's candidate, which named its models by their keys."""
        upgraded = candidate | {"refit": None}
        upgraded["scored"] = [self._model(_job_of(key)) for key in candidate["folds"]]
        # A study that reused a search, and wanted no refits, left their jobs out of its journal.
        if candidate.get("refit") and _job_of(candidate["refit"]) in self._results:
            upgraded["refit"] = self._model(_job_of(candidate["refit"]))
        return upgraded | {"is_refit_refused": candidate["trial"] in self._refused_trials}

    def _whole(self, job_id: str) -> Json:
        """Return the candidate for a job that was scored on all held-out rows."""
        job = self._jobs[job_id]
        return {
            "trial": job["trial"],
            "config": job["config"],
            "rows": job.get("rows", 0),
            "scored": [self._model(job_id)],
        }

    def _model(self, job_id: str) -> Json:
        job, result = self._jobs[job_id], self._results[job_id]
        is_refit = job.get("kind") == "refit"
        is_of_blend = is_refit or job.get("fold") is not None
        return {
            "job": job_id,
            "key": result.get("model"),
            "rounds": result["best_round"],
            "trained_rounds": result["rounds"],
            "is_trimmed": is_of_blend or result["best_round"] == result["rounds"],
            "has_predictions": is_of_blend,
            "fold": job.get("fold"),
            "is_refit": is_refit,
            "features": result.get("features"),
        }

    def _result(self, job: Json, result: Json) -> Json:
        kind = job.get("kind", "search")
        if kind == "refit":
            if result.get("refit_refused"):
                self._refused_trials.add(job["trial"])
            return result | {"kind": "refit", "is_refused": job["trial"] in self._refused_trials}
        if result.get("blend"):
            blend = result["blend"]
            members = self._blend_members(job, blend)
            return result | blend | {"kind": "model", "members": members}
        if kind == "final":
            return result | {"kind": "model", "members": self._final_members(job, result)}
        return self._trial_result(job, result)

    def _trial_result(self, job: Json, result: Json) -> Json:
        upgraded = result | {"kind": "trial"}
        if job.get("fold") is None:
            return upgraded | {"bulk_row_seconds": result.get("row_seconds", 0)}
        return upgraded | {"is_trimmed": True, "has_predictions": True}

    def _starts(self, job: Json, finished: Json) -> list[int]:
        """The first journals did not say where training resumed, but they have the rungs."""
        parent = job.get("parent")
        if "starts" in finished["result"] or not parent or not finished.get("resumed_from"):
            return list(finished["result"].get("starts", []))
        for job_id, result in self._results.items():
            earlier = self._jobs[job_id]
            if (earlier["trial"], earlier["budget"]) == (job["trial"], parent["budget"]):
                return [*result["starts"], parent["result"]["rounds"]]
        return []

    def _blend_members(self, job: Json, blend: Json) -> list[Json]:
        offered = {str(old["trial"]): self._bagged(old) for old in job["candidates"]}
        refit_weight = self._plan.get("refit_weight", 0)
        members = []
        for trial, weight in blend["weights"].items():
            candidate = offered[trial]
            scored, refit = candidate["scored"], candidate["refit"]
            shipped = blend.get("shipped", {}).get(trial, range(len(scored)))
            counted = [(scored[fold], 1) for fold in shipped]
            if refit and refit_weight:
                counted.insert(0, (refit, refit_weight))
            elif refit or not counted:
                counted = [(refit or scored[0], 1)]
            total = sum(count for _, count in counted)
            values = [self._results[model["job"]]["value"] for model in scored]
            member = {
                "trial": int(trial),
                "job": scored[0]["job"],
                "weight": weight,
                "value": sum(values) / len(values),
                "scored_jobs": len(scored),
                "parts": [{"model": model, "share": count / total} for model, count in counted],
                "is_refit_refused": candidate["is_refit_refused"],
            }
            members.append(member)
        return _heaviest_first(members)

    def _final_members(self, job: Json, result: Json) -> list[Json]:
        """The final job itself cut the models, or trained them again with trial 0's seed."""
        rebuilt = result.get("rebuilt", [])
        if result.get("weights"):
            weights, own_keys = result["weights"], result.get("refits", {})
        else:
            [best] = _offered_jobs(job | {"members": []})
            weights, own_keys = {best: 1.0}, {best: result["model"]}
            rebuilt = [best] if rebuilt else []
        is_refused = bool(result.get("refit_refused"))
        is_refit = bool(self._plan.get("refit")) and not is_refused
        members = []
        for job_id, weight in weights.items():
            model = self._model(job_id)
            if job_id in own_keys:
                model |= {"key": own_keys[job_id], "is_trimmed": True, "is_refit": is_refit}
                if is_refit or job_id in rebuilt:
                    model["seed"] = _first_seed(self._plan["search"]["seed"])
            member = {
                "trial": self._jobs[job_id]["trial"],
                "job": job_id,
                "weight": weight,
                "value": self._results[job_id]["value"],
                "scored_jobs": 1,
                "parts": [{"model": model, "share": 1}],
                "is_refit_refused": is_refused,
            }
            members.append(member)
        return _heaviest_first(members)


def _promotion(plan: Json) -> str:
    if plan.get("blend"):
        return "folds"
    if plan["search"]["algorithm"] != "auto":
        return "rounds"
    if plan["training"]["data"].get("parts"):
        return "rows"
    return "rate" if plan.get("paced") else "rounds"


def _member_rules(plan: Json, settings: Json) -> Json:
    if not plan.get("blend"):
        most = plan.get("ensemble", 1)
        return {"most": most, "shortlist": 1 if most == 1 else 3 * most}
    data = plan["training"]["data"]
    has_time = settings.get("sources", {}).get("time")
    may_drift = has_time or data.get("ordered") or data.get("apart") == "times"
    return {
        "most": 5,
        "shortlist": None,
        "halvings": 6,
        "is_calibrated": True,
        "refit_rounds": 1.1,
        "drift_rounds": 0.8 if may_drift else 0,
        "is_packed": True,
    }


def _offered_jobs(final: Json) -> list[str]:
    """Return the jobs that the final job of an ensemble or of one model could choose from."""
    if final.get("members"):
        return [member["job"] for member in final["members"]]
    return [_job_of(final["parent"]["result"]["model"])]


def _job_of(key: str) -> str:
    """Return the job in whose folder a model is stored."""
    return key.split("/")[-2]


def _heaviest_first(members: list[Json]) -> list[Json]:
    return sorted(members, key=lambda member: -member["weight"])


def _first_seed(search_seed: int) -> int:
    return int(np.random.SeedSequence([search_seed, 0, 0]).generate_state(1)[0] >> 1)
