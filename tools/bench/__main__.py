"""Prints one Markdown table of timings."""

import argparse
import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from skill_tiers.gateway.scripted import ScriptedModel
from tools import bench
from tools.bench import catalogs
from tools.bench.model import respond_instantly
from tools.bench.timing import measure_fastest_run

PROGRAMS = Path(sys.executable).parent
SCRIPT, NOX = str(PROGRAMS / "skill-tiers"), str(PROGRAMS / "nox")
PARTS = ("start-up", "catalogs", "corpus", "huge", "one-skill", "behavioral", "editing")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="nox -s bench --", description=bench.__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=PARTS, default=PARTS)
    add("--sizes", nargs="+", type=int, default=[1, 20, 700, 7000], help="Skills in a catalog.")
    add("--cases", nargs="+", type=int, default=[100, 1000], help="Cases in a behavioral run.")
    add("--files", nargs="+", type=int, default=[200, 2000], help="Files in one skill.")
    add("--sections", nargs="+", type=int, default=[5, 50], help="Sections for mutate to remove.")
    add("--corpus", type=Path, help="A directory of real skills to use instead of synthetic ones.")
    add("--seed", type=int, default=0, help="Another seed gives inputs that nothing was tuned to.")
    add("--repeats", type=int, default=3)
    add("--peer", action="append", default=[], help="A linter or scanner; {path} is the skills.")
    add("--eval-peer", action="append", default=[], help="An eval tool; {url} is the model.")
    return parser.parse_args()


@dataclass
class BenchmarkRunner:
    options: argparse.Namespace

    def measure_start_up(self) -> None:
        with _create_repository(lambda directory: None, catalogs.EMPTY_NOXFILE) as directory:
            self.print_timing("nothing", "an empty nox session", [NOX], directory)
            imports = [sys.executable, "-c", "import scipy.sparse"]
            self.print_timing("nothing", "importing SciPy", imports, directory)
            for command in ("explain", "init", "clean"):
                self.time_command("nothing", [command], directory)

    def measure_catalogs(self) -> None:
        corpus, seed = self.options.corpus, self.options.seed
        populate = (
            partial(catalogs.copy_corpus_skills, corpus=corpus.resolve())
            if corpus
            else catalogs.write_synthetic_skills
        )
        for size in self.options.sizes:
            with _create_repository(partial(populate, size=size, seed=seed)) as directory:
                name = f"{size:,} {'real' if corpus else 'synthetic'}"
                for command in ("list", "lint", "scan", "trigger", "scripts", "check", "report"):
                    self.time_command(name, [command], directory)
                self.time_both_entry_points(name, "portability", ["--agent=builtin"], directory)
                for tiers in (["lint", "scan"], ["lint", "scan", "trigger"], ["scripts"]):
                    self.time_command(name, ["-s", *tiers], directory, NOX)
                catalogs.commit_and_edit_one_skill(directory)
                self.time_command(name, ["check", "--new-since=HEAD"], directory)
                tiers = ["-s", "lint", "scan", "trigger", "--", "--new-since=HEAD"]
                self.time_command(name, tiers, directory, NOX)
                # `measure_corpus` compares at scale; some peers need minutes for that.
                if size <= 20:
                    self.time_peers(name, self.options.peer, directory, path="skills")

    def measure_corpus(self) -> None:
        """Time the corpus in place, so that links between its skills resolve."""
        if self.options.corpus:
            path = str(self.options.corpus.resolve())
            with _create_repository(lambda directory: None) as directory:
                for command in ("lint", "scan", "check"):
                    self.print_timing(
                        "the corpus", f"`skill-tiers {command}`", [SCRIPT, command, path], directory
                    )
                self.print_timing(
                    "the corpus",
                    "`nox -s lint scan`",
                    [NOX, "-s", "lint", "scan", "--", path],
                    directory,
                )
                self.time_peers("the corpus", self.options.peer, directory, path=path)

    def measure_huge(self) -> None:
        shapes = {
            "a 50 MB file": ("references/huge.md", 50_000_000, "\n"),
            "a 5 MB line": ("SKILL.md", 5_000_000, " "),
        }
        sources = dict.fromkeys([None, self.options.corpus])
        for (name, (file, size, separator)), corpus in product(shapes.items(), sources):
            populate = partial(catalogs.write_skill_with_large_file, file, size, separator, corpus)
            with _create_repository(populate) as directory:
                for command in ("lint", "scan"):
                    self.time_command(
                        f"{name}, {'real' if corpus else 'synthetic'}", [command], directory
                    )

    def measure_one_skill(self) -> None:
        for count, kind in product(self.options.files, ("references", "evals/files")):
            populate = partial(catalogs.write_skill_with_files, kind, count)
            with _create_repository(populate) as directory:
                for command in (["lint"], ["scan"], ["package", "greeter"]):
                    self.time_command(f"{count:,} files in {kind}", command, directory)

    def measure_behavioral(self) -> None:
        for case_count in self.options.cases:
            populate = partial(catalogs.write_skill_with_cases, case_count=case_count)
            with _create_repository(populate) as directory, _serve_model() as (url, flags):
                # The instant model never loads a skill by itself.
                name, flags = f"{case_count:,} cases", [*flags, "--mode=loaded"]
                self.time_both_entry_points(name, "behavioral", [*flags, "--fresh"], directory)
                grade = [SCRIPT, "grade", *flags, "--fresh"]
                self.print_timing(name, "`skill-tiers grade`", grade, directory)
                self.time_command(name, ["compare"], directory)
                for shard in (1, 2):
                    arguments = [f"--shard={shard}/2", f"--output=shards/{shard}"]
                    measure_fastest_run(1, [SCRIPT, "behavioral", *flags, *arguments], directory)
                self.time_command(name, ["merge", "shards"], directory)
                if case_count <= 100:
                    self.time_peers(name, self.options.eval_peer, directory, path="skills", url=url)

    def measure_editing(self) -> None:
        """Time the commands that generate tests, or that run edited copies of a skill."""
        for count in self.options.sections:
            populate = partial(catalogs.write_skill_with_sections, count)
            with _create_repository(populate) as directory, _serve_model() as (_, flags):
                flags = ["skills/greeter", *flags, "--mode=loaded", "--fresh"]
                self.time_both_entry_points(f"{count:,} sections", "mutate", flags, directory)
        for count in self.options.cases:
            populate = partial(catalogs.write_skill_with_trigger_cases, count)
            with _create_repository(populate) as directory, _serve_model() as (_, flags):
                flags = ["greeter", "--candidates=candidates.json", *flags, "--fresh"]
                self.time_both_entry_points(f"{count:,} prompts", "optimize", flags, directory)
        for size in self.options.sizes:
            populate = partial(catalogs.write_synthetic_skills, size=size, seed=self.options.seed)
            with _create_repository(populate) as directory:
                catalogs.write_greeter_skill(directory)
                # A second run would find the tests of the first, so it is timed once.
                command = [SCRIPT, "generate", "greeter"]
                label = "`skill-tiers generate greeter`"
                self.print_timing(f"{size:,} synthetic", label, command, directory, repeats=1)

    def time_both_entry_points(
        self, input_name: str, command: str, arguments: list[str], directory: Path
    ) -> None:
        self.print_timing(
            input_name, f"`skill-tiers {command}`", [SCRIPT, command, *arguments], directory
        )
        self.print_timing(
            input_name, f"`nox -s {command}`", [NOX, "-s", command, "--", *arguments], directory
        )

    def time_command(
        self, input_name: str, arguments: list[str], directory: Path, executable: str = SCRIPT
    ) -> None:
        self.print_timing(
            input_name,
            f"`{Path(executable).name} {' '.join(arguments)}`",
            [executable, *arguments],
            directory,
        )

    def time_peers(
        self, input_name: str, commands: list[str], directory: Path, **values: str
    ) -> None:
        for command in commands:
            argv = [word.format_map(values) for word in shlex.split(command)]
            name = Path(argv[1] if "python" in Path(argv[0]).name else argv[0]).name
            self.print_timing(input_name, f"peer: {name}", argv, directory)

    def print_timing(
        self, input_name: str, label: str, command: list[str], directory: Path, repeats: int = 0
    ) -> None:
        cpu, wall, megabytes, exit_code = measure_fastest_run(
            repeats or self.options.repeats, command, directory
        )
        print(
            f"| {input_name} | {label} | {cpu:.2f} | {wall:.2f} | {megabytes} | {exit_code} |",
            flush=True,
        )


@contextmanager
def _serve_model() -> Iterator[tuple[str, list[str]]]:
    """Serve the instant model, and yield its URL and the flags that select it."""
    with ScriptedModel(respond_instantly) as model:
        url = model.base_url("openai-chat")
        flags = ["--model=openai-chat:instant", f"--base-url={url}", "--max-tokens=99999999"]
        yield url, [*flags, "--agent=builtin", "--sandbox=local"]


@contextmanager
def _create_repository(
    populate: Callable[[Path], None], noxfile: str = catalogs.NOXFILE
) -> Iterator[Path]:
    with TemporaryDirectory() as directory:
        populate(Path(directory))
        catalogs.write_text(Path(directory, "noxfile.py"), noxfile)
        yield Path(directory)


if __name__ == "__main__":
    options = parse_arguments()
    print("| Input | Command | CPU s | Wall s | MB | Exit code |", "| --- " * 6 + "|", sep="\n")
    for part in options.only:
        getattr(BenchmarkRunner(options), f"measure_{part.replace('-', '_')}")()
