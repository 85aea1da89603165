"""Find, create and lock iterations. An iteration is one manifest and its trials."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from skill_tiers.core.errors import Unmeasured, UsageError
from skill_tiers.core.files import TEMPORARY_SUFFIX
from skill_tiers.core.results.trials import ModelSource
from skill_tiers.store import benchmark, layout
from skill_tiers.store.layout import find_run_directories, parse_iteration_number
from skill_tiers.store.locks import lock_iterations
from skill_tiers.store.manifests import Manifest, SkillManifest, TrialKey
from skill_tiers.store.records import make_corrupt_file_error, read_record, write_record
from skill_tiers.store.trials import TrialDirectory

_log = logging.getLogger(__name__)

_ITERATION_DEPTH = 2


@dataclass
class StoredIteration[M: Manifest = SkillManifest]:
    path: Path
    manifest: M

    @property
    def number(self) -> int:
        return parse_iteration_number(self.path)

    def get_trial_directory(self, key: TrialKey) -> TrialDirectory:
        return self.manifest.get_trial_directory(self.path, key)

    def save_manifest(self, manifest: M) -> None:
        """Replace the manifest with a redacted copy of `manifest`. The caller holds the lock."""
        self.manifest = manifest.redact_secrets()
        write_record(self.path / manifest.FILE_NAME, self.manifest)


def load_iteration[M: Manifest](path: Path, manifest_type: type[M]) -> StoredIteration[M]:
    """Return the iteration in the directory `path`, or raise `UsageError` if it is corrupt."""
    manifest = read_record(path / manifest_type.FILE_NAME, manifest_type)
    if manifest is None:
        raise make_corrupt_file_error(path / manifest_type.FILE_NAME, "it does not exist")
    return StoredIteration(path, manifest)


@dataclass(frozen=True)
class IterationWriter:
    """Opens iterations for writing. Each stays locked until `Store.open_writer` exits."""

    output_directory: Path
    lock_directory: Callable[[Path], None]

    def open_iteration[M: Manifest](
        self, manifest: M, existing: StoredIteration[M] | None = None
    ) -> StoredIteration[M]:
        """Save `manifest` in the `existing` iteration or else in a new one, and return it."""
        path = existing.path if existing else self._create_directory(manifest)
        self.lock_directory(path)
        (path / benchmark.BENCHMARK_FILE).unlink(missing_ok=True)
        iteration = StoredIteration(path, manifest)
        iteration.save_manifest(manifest)
        if isinstance(iteration.manifest, SkillManifest):
            benchmark.write_case_metadata(path, iteration.manifest)
        return iteration

    def _create_directory(self, manifest: Manifest) -> Path:
        """Create the next numbered directory. `mkdir` decides between concurrent runs."""
        parent = self.output_directory / manifest.directory_name
        parent.mkdir(exist_ok=True)
        prefix = layout.ITERATION_PREFIXES[manifest.model_source]
        number = max(map(parse_iteration_number, parent.glob(f"{prefix}-*")), default=0)
        while True:
            number += 1
            with suppress(FileExistsError):
                (path := parent / f"{prefix}-{number}").mkdir()
                return path


@dataclass(frozen=True)
class Store:
    output_directory: Path

    def iter_history[M: Manifest](self, manifest: M) -> Iterator[StoredIteration[M]]:
        """Yield the iterations with the subject and model source of `manifest`, newest first.

        A corrupt one is logged and skipped, because a new run does not need it.
        """
        directory_name, file_name = manifest.directory_name, manifest.FILE_NAME
        for path in self._list_paths(directory_name, file_name, manifest.model_source):
            try:
                yield load_iteration(path, type(manifest))
            except UsageError as error:
                _log.warning("%s", error)

    def find_skill_iteration(
        self, skill_name: str, model_source: ModelSource, number: int | None
    ) -> StoredIteration | None:
        """Return the skill's iteration with `number`, or its latest if `number` is None."""
        directory_name = layout.make_directory_name(skill_name)
        for path in self._list_paths(directory_name, SkillManifest.FILE_NAME, model_source):
            if number in (None, parse_iteration_number(path)):
                return load_iteration(path, SkillManifest)
        return None

    def load_latest_iterations[M: Manifest](
        self, manifest_type: type[M]
    ) -> list[StoredIteration[M]]:
        """Return the most recently started iteration of each subject, sorted by subject."""
        paths = sorted(self._find_directories(manifest_type), key=parse_iteration_number)
        newest_paths = {(path.parent, path.name.partition("-")[0]): path for path in paths}
        iterations = [load_iteration(path, manifest_type) for path in newest_paths.values()]
        iterations.sort(key=lambda iteration: iteration.manifest.started)
        by_subject = {iteration.manifest.subject: iteration for iteration in iterations}
        return [by_subject[subject] for subject in sorted(by_subject)]

    @contextmanager
    def open_writer(self) -> Iterator[IterationWriter]:
        with lock_iterations(self.output_directory) as lock_directory:
            yield IterationWriter(self.output_directory, lock_directory)

    def remove_temporary_files(self) -> list[Path]:
        """Remove the temporary files that killed processes left, and return their paths."""
        removed = list(self.output_directory.glob(f"*{TEMPORARY_SUFFIX}"))
        for file in removed:
            file.unlink(missing_ok=True)
        other_runs = self.output_directory.glob("*.runs/*/")
        for path in [*self._find_directories(SkillManifest), *other_runs]:
            with suppress(Unmeasured), lock_iterations(self.output_directory) as lock_directory:
                lock_directory(path)
                for file in path.rglob(f"*{TEMPORARY_SUFFIX}"):
                    if "outputs" not in file.relative_to(path).parts:
                        file.unlink()
                        removed.append(file)
        return removed

    def _find_directories(self, manifest_type: type[Manifest]) -> Iterator[Path]:
        file_name = manifest_type.FILE_NAME
        return find_run_directories(self.output_directory, file_name, max_depth=_ITERATION_DEPTH)

    def _list_paths(
        self, directory_name: str, manifest_name: str, model_source: ModelSource
    ) -> list[Path]:
        """Return the iteration directories in `directory_name`, highest number first."""
        pattern = f"{layout.ITERATION_PREFIXES[model_source]}-*/{manifest_name}"
        paths = (path.parent for path in (self.output_directory / directory_name).glob(pattern))
        return sorted(filter(parse_iteration_number, paths), key=parse_iteration_number)[::-1]
