"""Read and write the directory of one trial."""

import shutil
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path

from msgspec import structs

from skill_tiers.core.files import format_path, write_atomically
from skill_tiers.core.secrets import redact_secrets
from skill_tiers.core.transcript import Transcript, find_incomplete_reply
from skill_tiers.documents.versioned_json import CorruptFileError
from skill_tiers.store import outputs, skill_creator
from skill_tiers.store.records import (
    Execution,
    Grading,
    TrialArtifacts,
    read_record,
    write_record,
)
from skill_tiers.store.redaction import SecretRedactor
from skill_tiers.store.transcripts import format_transcript

_EXECUTION_FILE = "trial.json"
_GRADING_FILE = "verdicts.json"
_ARCHIVE_FILE = "workspace.zip"
_TRANSCRIPT_FILE = "transcript.txt"


@dataclass(frozen=True)
class TrialDirectory:
    """Each record is written after the files that belong to it, so one that exists is complete.

    Recognised secrets are redacted from every file that is written.
    """

    path: Path

    @property
    def execution_path(self) -> Path:
        return self.path / _EXECUTION_FILE

    def format_transcript_path(self, root: Path) -> str:
        """Return the readable transcript's path for a report, or "" if there is no such file."""
        path = self.path / _TRANSCRIPT_FILE
        return format_path(path, root) if path.exists() else ""

    def load_execution(self) -> Execution | None:
        """Return the stored execution, or None if the trial has not run."""
        execution = read_record(self.execution_path, Execution)
        # Release 0.1.0 stored a trial with a truncated or empty reply as having no error.
        # Only its records lack `model_url`.
        is_unchecked = execution and not (execution.error or execution.model_url)
        if execution and is_unchecked and (error := find_incomplete_reply(execution.transcript)):
            return structs.replace(execution, error=error, stage="agent")
        return execution

    def load_grading(self, rubric_hash: str | None = None) -> Grading | None:
        """Return the stored verdicts, or None unless they are for `rubric_hash`, if it is given."""
        grading = read_record(self.path / _GRADING_FILE, Grading)
        if grading is None or rubric_hash not in (None, grading.rubric_hash):
            return None
        return grading

    def load_artifacts(self, execution: Execution) -> TrialArtifacts:
        return TrialArtifacts(execution, outputs.read_archive(self.path / _ARCHIVE_FILE))

    def quarantine_corrupt_records(self) -> None:
        """Rename each record that cannot be read, as after a power failure, so it is redone."""
        for name, load_record in (
            (_EXECUTION_FILE, self.load_execution),
            (_GRADING_FILE, self.load_grading),
        ):
            try:
                load_record()
            except CorruptFileError:
                self._back_up_record(name)
                (self.path / name).unlink()

    def save_artifacts(self, artifacts: TrialArtifacts) -> None:
        """Store `artifacts`, replacing an errored or partly written trial."""
        if self.path.exists():
            for name in (_EXECUTION_FILE, _GRADING_FILE):
                self._back_up_record(name)
            for name in (_EXECUTION_FILE, _GRADING_FILE, skill_creator.GRADING_FILE):
                (self.path / name).unlink(missing_ok=True)
            shutil.rmtree(self.path / "outputs", ignore_errors=True)
        self.path.mkdir(parents=True, exist_ok=True)
        artifacts = SecretRedactor(artifacts.execution.transcript).redact_artifacts(artifacts)
        outputs.write_archive(self.path / _ARCHIVE_FILE, artifacts.workspace)
        names = outputs.write_outputs(self.path / "outputs", artifacts)
        skill_creator.write_timing(self.path, artifacts.execution.transcript)
        execution = structs.replace(artifacts.execution, outputs=names)
        write_atomically(self.path / _TRANSCRIPT_FILE, format_transcript(execution).encode())
        write_record(self.execution_path, execution)

    def save_grading(self, grading: Grading, transcript: Transcript | None = None) -> None:
        """Store `grading`, with the secrets of the graded `transcript` redacted too."""
        grading = SecretRedactor(transcript).redact_grading(grading)
        if self.load_grading() not in (None, grading):
            self._back_up_record(_GRADING_FILE)
        skill_creator.write_grading(self.path, grading.verdicts)
        if execution := self.load_execution():
            # An execution that release 0.1.0 stored has not been redacted.
            text = redact_secrets(format_transcript(execution, grading.verdicts))
            write_atomically(self.path / _TRANSCRIPT_FILE, text.encode())
        write_record(self.path / _GRADING_FILE, grading)

    def copy_to(
        self, target: TrialDirectory, *, reused: bool = False, with_grading: bool = True
    ) -> TrialArtifacts | None:
        """Copy this trial to `target` and return its artifacts, or None if it has not run.

        It is read and written again, so that no link or unrelated file is copied.
        """
        execution = self.load_execution()
        grading = self.load_grading() if with_grading else None
        if execution is None:
            return None
        execution = structs.replace(execution, reused=reused or execution.reused)
        artifacts = self.load_artifacts(execution)
        target.save_artifacts(artifacts)
        if grading:
            target.save_grading(grading, execution.transcript)
        return artifacts

    def get_refinement_directory(self, attempt: int) -> TrialDirectory:
        """Return the directory of a `--refine` attempt, where skill-creator does not look."""
        return TrialDirectory(self.path / f"fix-{attempt}")

    def list_refinement_directories(self) -> list[TrialDirectory]:
        directories = map(self.get_refinement_directory, count(1))
        return list(takewhile(lambda directory: directory.path.is_dir(), directories))

    def _back_up_record(self, name: str) -> None:
        if (self.path / name).exists():
            candidates = (self.path / f"earlier-{number}-{name}" for number in count(1))
            backup_path = next(path for path in candidates if not path.exists())
            write_atomically(backup_path, (self.path / name).read_bytes())
