"""Read version 1 trigger runs as manifests and trials. The files are not modified.

Such a run is a directory `SOURCE-TIMESTAMP` with a file `ID.json` for each trial that it ran, and a
`scorecard.json` with the scored rows of those and of the trials that it reused from other runs.
"""

import logging
from collections.abc import Container, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, cast, get_args

from msgspec import ValidationError

from skill_tiers.core.errors import UsageError
from skill_tiers.core.results.listings import ListingStatus
from skill_tiers.core.results.trials import WITH_SKILL, ModelSource, Stage, Versions
from skill_tiers.core.transcript import Transcript
from skill_tiers.store.layout import TRIGGER_RUNS_DIRECTORY
from skill_tiers.store.records import Execution, Grading, Record, TrialArtifacts, read_record
from skill_tiers.store.trials import TrialDirectory

_log = logging.getLogger(__name__)

_MAX_PLANNED_TRIALS = 200_000


class _LegacyExecution(Record, frozen=True, kw_only=True):
    agent_version: str
    transcript: Transcript
    built_ins_loaded: tuple[str, ...]
    listings: dict[str, ListingStatus]
    error: str
    """`STAGE: MESSAGE`, or empty."""
    log: str


@dataclass(frozen=True)
class LegacyTriggerTrial(TrialDirectory):
    """A read-only trial whose `path` is its version 1 file."""

    reused: bool = False

    @property
    def execution_path(self) -> Path:
        return self.path

    def load_execution(self) -> Execution | None:
        stored = read_record(self.path, _LegacyExecution)
        if stored is None:
            return None
        stage, _, message = stored.error.partition(": ")
        if stage not in get_args(Stage):
            stage, message = "agent", stored.error
        return Execution(
            id=self.path.stem,
            ended=self.path.stat().st_mtime,
            transcript=stored.transcript,
            skill_loaded=False,
            versions=Versions(agent=stored.agent_version, model=stored.transcript.model_name),
            error=message,
            stage=cast(Stage, stage),
            log=stored.log,
            built_ins_loaded=stored.built_ins_loaded,
            incomplete_listings=stored.listings,
            reused=self.reused,
        )

    def load_grading(self, rubric_hash: str | None = None) -> Grading | None:
        return None

    def load_artifacts(self, execution: Execution) -> TrialArtifacts:
        return TrialArtifacts(execution, {})


def migrate_scorecard(scorecard: dict[str, Any]) -> dict[str, Any]:
    """Convert the JSON of a version 1 scorecard to that of a `TriggerManifest`."""
    shard = scorecard["shard"] or {"number": 1, "total": 1}
    if scorecard["planned"] > _MAX_PLANNED_TRIALS or shard["total"] < 1:
        raise ValidationError("`planned` or `shard.total` is out of range")
    rows_by_index = {each["place"] // shard["total"]: each["rows"] for each in scorecard["trials"]}
    keys, labels, legacy_runs = [], {}, {}
    for index in range(scorecard["planned"]):
        # Of the trials that never ran, the scorecard has only the count.
        trial_id, agent, repeat = f"unknown-{shard['number']}-{index}", "", 1
        if rows := rows_by_index.get(index, []):
            file = PurePosixPath(rows[0]["file"])
            trial_id, agent, repeat = file.stem, rows[0]["agent"], rows[0]["repeat"]
            legacy_runs[trial_id] = file.parent.name if rows[0]["reused"] else ""
        key = {"case": trial_id, "agent": agent, "arm": WITH_SKILL, "repeat": repeat}
        keys.append(key | {"id": trial_id, "shard": shard["number"]})
        labels[trial_id] = rows  # A row has every field of a `TriggerLabel`.
    new_fields = {"slots": keys, "labels": labels, "legacy_runs": legacy_runs}
    return scorecard | new_fields | {"agents": {}, "urls": {}}


def iter_legacy_trigger_trials(
    output_directory: Path, model_source: ModelSource, trial_ids: Container[str]
) -> Iterator[tuple[str, TrialDirectory]]:
    """Yield the id and location of each trial in `trial_ids` that has no error, oldest first.

    A run that was killed has no scorecard, so the files are found by name.
    """
    paths = (output_directory / TRIGGER_RUNS_DIRECTORY).glob(f"{model_source}-*/*.json")
    for path in sorted(path for path in paths if path.stem in trial_ids):
        trial = LegacyTriggerTrial(path)
        try:
            if (execution := trial.load_execution()) and not execution.error:
                yield path.stem, trial
        except UsageError as error:
            _log.warning("%s", error)
