"""Define manifests: the stored plans from which, with their trials, reports are built."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, ClassVar, Self

from msgspec import Meta, Struct, field, structs

from skill_tiers.core.report import CaseEntry, SkillEntry
from skill_tiers.core.results.comparisons import CaseGateConfig, RunGateConfig
from skill_tiers.core.results.trials import BASELINES, WITH_SKILL, ModelSource
from skill_tiers.core.transcript import Usage
from skill_tiers.documents.versioned_json import Migration
from skill_tiers.store import layout
from skill_tiers.store.legacy_triggers import LegacyTriggerTrial, migrate_scorecard
from skill_tiers.store.records import Record
from skill_tiers.store.redaction import SecretRedactor, redact_text
from skill_tiers.store.trials import TrialDirectory


class TrialKey(Struct, frozen=True, kw_only=True):
    """The position of a trial in its plan."""

    case: str
    agent: str
    arm: str
    repeat: int
    id: str
    shard: int = 1

    @property
    def name(self) -> str:
        return f"{self.case}/{self.agent}/{self.arm}/{self.repeat}"


class Shard(Struct, frozen=True):
    number: Annotated[int, Meta(ge=1)]
    total: Annotated[int, Meta(ge=1)]
    plan_hash: str = field(name="plan")
    """The hash of the whole plan, which all its shards share."""
    iteration_count: int = field(name="skills")
    """The iterations that each shard stores: one per skill, or one for all trigger cases."""

    def __str__(self) -> str:
        return f"{self.number}/{self.total}"


class Manifest(Record, frozen=True, kw_only=True):
    """The plan of one iteration. Each paid command subclasses it with what its scorer needs."""

    FILE_NAME: ClassVar[str]

    model_source: ModelSource = field(name="traffic")
    started: float
    agent_models: dict[str, str] = field(name="agents")
    """`PROVIDER:NAME` by agent label."""
    urls: dict[str, str]
    """The base URL at which each model was first reached."""
    trial_keys: tuple[TrialKey, ...] = field(name="slots")
    shard: Shard | None = None

    @property
    def subject(self) -> str:
        """What the iteration tests, in messages. Shards are grouped by it."""
        raise NotImplementedError

    @property
    def directory_name(self) -> str:
        """The directory, under the output directory, of this subject's iterations."""
        raise NotImplementedError

    @property
    def required_keys(self) -> list[TrialKey]:
        """The trials without which the iteration is unfinished."""
        return [key for key in self.trial_keys if not self.shard or key.shard == self.shard.number]

    def get_trial_directory(self, iteration_path: Path, key: TrialKey) -> TrialDirectory:
        """Return where the trial `key` is stored in the iteration at `iteration_path`."""
        return TrialDirectory(iteration_path / layout.make_directory_name(key.id))

    def can_replace(self, stored: Self) -> bool:
        """Return whether this plan has every trial of `stored`, each in the same directory."""
        has_same_agents = self.agent_models == stored.agent_models
        return has_same_agents and set(self.trial_keys) >= set(stored.trial_keys)

    def redact_secrets(self) -> Self:
        """Return a copy without the recognised secrets in the text that came from the project."""
        raise NotImplementedError


class ModelCallManifest(Manifest, frozen=True, kw_only=True):
    """The plan of a run whose trials are all model-only calls."""

    FILE_NAME: ClassVar[str] = "calls.json"

    command: str

    @property
    def subject(self) -> str:
        return f"the model calls of {self.command}"

    @property
    def directory_name(self) -> str:
        return f"{self.command}.runs"

    def redact_secrets(self) -> Self:
        keys = tuple(structs.replace(key, case=redact_text(key.case)) for key in self.trial_keys)
        return structs.replace(self, trial_keys=keys)


class StoredCase(Struct, frozen=True, kw_only=True):
    entry: CaseEntry
    gate_config: CaseGateConfig = field(name="terms")
    title: str
    prompt: str
    inputs_hash: str = field(name="inputs")
    """The hash of what the agent is given."""
    rubric_hash: str = field(name="rubric")
    """The hash of what decides the verdicts."""


class ArmSummary(Struct, frozen=True, kw_only=True):
    """Totals over the graded trials of one arm of one agent."""

    agent: str
    arm: str
    passed: int
    graded: int
    usage: Usage
    """Of the agent and the judge."""


class SkillManifest(Manifest, frozen=True, kw_only=True):
    """The plan of one skill's task cases."""

    FILE_NAME: ClassVar[str] = layout.SKILL_MANIFEST_FILE

    skill: SkillEntry
    skill_version: str
    judge: str | None
    other_judges: tuple[str, ...] = ()
    """Those that vote with `judge`."""
    baseline_commit: str = field(default="", name="baseline")
    gate_config: RunGateConfig = field(name="policy")
    cases: dict[str, StoredCase]
    last_repeats: dict[str, int] = field(default={}, name="settled")
    """The last repeat of each agent that stopped early."""
    arm_summaries: tuple[ArmSummary, ...] = field(default=(), name="tallies")
    """Later runs read these for the trend and the cost estimate."""

    def __post_init__(self) -> None:
        if unknown := {key.case for key in self.trial_keys} - self.cases.keys():
            raise ValueError(f"`slots` names the case {min(unknown)!r}, which is not in `cases`")

    @property
    def subject(self) -> str:
        return self.skill.name

    @property
    def directory_name(self) -> str:
        return layout.make_directory_name(self.skill.name)

    @property
    def judges(self) -> tuple[str, ...]:
        return (self.judge, *self.other_judges) if self.judge else ()

    @property
    def case_gate_configs(self) -> list[CaseGateConfig]:
        return [case.gate_config for case in self.cases.values()]

    @property
    def required_keys(self) -> list[TrialKey]:
        return [
            key
            for key in super().required_keys
            if key.repeat <= self.last_repeats.get(key.agent, self.gate_config.repeat)
        ]

    def get_trial_directory(self, iteration_path: Path, key: TrialKey) -> TrialDirectory:
        # skill-creator knows only cases and arms, so in a matrix each agent has its own cases.
        agent = f".{layout.make_directory_name(key.agent)}" if len(self.agent_models) > 1 else ""
        case = f"eval-{layout.make_directory_name(key.case)}{agent}"
        arm = self.get_arm_directory_name(key.arm)
        return TrialDirectory(iteration_path / case / arm / f"run-{key.repeat}")

    def get_arm_directory_name(self, arm: str) -> str:
        """Return the directory name of `arm`, which sorts the treatment before the baseline.

        skill-creator's aggregator subtracts the second arm from the first, in alphabetical order.
        """
        if arm == WITH_SKILL:
            return "new_skill" if self.baseline_commit else WITH_SKILL
        return arm if arm in BASELINES else f"x_{layout.make_directory_name(arm)}"

    def can_replace(self, stored: Self) -> bool:
        has_same_arm_names = bool(self.baseline_commit) == bool(stored.baseline_commit)
        return has_same_arm_names and super().can_replace(stored)

    def redact_secrets(self) -> Self:
        cases = {
            case_id: structs.replace(
                case,
                title=redact_text(case.title),
                prompt=redact_text(case.prompt),
                gate_config=SecretRedactor().redact_struct(case.gate_config),
            )
            for case_id, case in self.cases.items()
        }
        return structs.replace(self, cases=cases)


class TriggerLabel(Struct, frozen=True, kw_only=True):
    """One trigger case: the expected result of a prompt for one skill."""

    skill: str
    case: str
    prompt: str
    should_trigger: bool
    expected_skill: str | None
    """For a near-miss, the other skill that should load."""
    lexical: bool | None
    """Whether the trigger tier predicts that the skill loads; None where it does not judge."""


class TriggerManifest(Manifest, frozen=True, kw_only=True):
    """The plan of a run of trigger cases. A shard's has only that shard's trials."""

    FILE_NAME: ClassVar[str] = layout.TRIGGER_MANIFEST_FILE

    version: int = 2
    MIGRATIONS: ClassVar[Mapping[int, Migration]] = {1: migrate_scorecard}

    skills: tuple[SkillEntry, ...]
    min_pass: float | None
    labels: dict[str, tuple[TriggerLabel, ...]]
    """By `TrialKey.case`. One prompt can have a label for each of several skills."""
    legacy_runs: dict[str, str] = {}
    """Only in a migrated manifest: by id, the run that a trial was reused from, or "" for none."""

    def __post_init__(self) -> None:
        if unknown := {key.case for key in self.trial_keys} - self.labels.keys():
            raise ValueError(f"`slots` names the case {min(unknown)!r}, which is not in `labels`")

    @property
    def subject(self) -> str:
        return "the trigger cases"

    @property
    def directory_name(self) -> str:
        return layout.TRIGGER_RUNS_DIRECTORY

    def get_trial_directory(self, iteration_path: Path, key: TrialKey) -> TrialDirectory:
        if (run_name := self.legacy_runs.get(key.id)) is None:
            return super().get_trial_directory(iteration_path, key)
        run_path = iteration_path.parent / Path(run_name).name if run_name else iteration_path
        file_name = f"{layout.make_directory_name(key.id)}.json"
        return LegacyTriggerTrial(run_path / file_name, reused=bool(run_name))

    def redact_secrets(self) -> Self:
        labels = {
            case: tuple(structs.replace(each, prompt=redact_text(each.prompt)) for each in labels)
            for case, labels in self.labels.items()
        }
        return structs.replace(self, labels=labels)
