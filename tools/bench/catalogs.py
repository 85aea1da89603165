"""Seeded, reproducible repositories to time the commands on."""

import json
import random
import re
import shutil
import subprocess
from itertools import accumulate
from pathlib import Path

from skill_tiers.catalog import load_catalog
from skill_tiers.settings import Settings

NOXFILE = """\
import skill_tiers

skill_tiers.register()
"""
EMPTY_NOXFILE = """\
import nox


@nox.session(venv_backend="none")
def empty(session):
    pass
"""


class TextGenerator:
    """Generates synthetic words with a Zipf frequency distribution."""

    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        syllables = [first + second for first in "bdfgklmnprstvz" for second in "aeiou"]
        self.vocabulary = ["".join(self.random.choices(syllables, k=3)) for _ in range(20_000)]
        self.weights = list(accumulate(1 / rank for rank in range(20, 20_020)))

    def generate_words(self, count: int) -> list[str]:
        return self.random.choices(self.vocabulary, cum_weights=self.weights, k=count)

    def generate_page(self, sections: int) -> str:
        return "".join(
            f"## {' '.join(self.generate_words(3))}\n\n{' '.join(self.generate_words(90))}.\n\n"
            f"```sh\npython scripts/run.py --{' '.join(self.generate_words(2))}\n```\n\n"
            for _ in range(sections)
        )

    def generate_script(self, functions: int) -> str:
        return "import json\nimport sys\n" + "".join(
            f"\n\ndef {name}(path):\n    with open(path) as file:\n"
            f"        print(json.load(file)[{name!r}], file=sys.stderr)\n"
            for name in self.generate_words(functions)
        )


def write_synthetic_skills(directory: Path, size: int, seed: int) -> None:
    """Write `size` skills, each with a 7 KB SKILL.md, references, a script and trigger cases."""
    generator = TextGenerator(seed)
    for number in range(size):
        topic = generator.generate_words(30)
        name = f"{topic[0]}-{topic[1]}-{number}"
        links = "".join(f"See [part {n}](references/part{n}.md).\n" for n in range(3))
        head = f"---\nname: {name}\ndescription: Use when {' '.join(topic)}.\n---\n"
        files = {f"references/part{n}.md": generator.generate_page(8) for n in range(3)}
        files["SKILL.md"] = head + links + generator.generate_page(10)
        files["scripts/run.py"] = generator.generate_script(80 if number % 4 == 0 else 1)
        for path, text in files.items():
            write_text(directory / "skills" / name / path, text)
        prompts = [
            (generator.random.sample(topic, 5) + generator.generate_words(6), True)
            for _ in range(3)
        ]
        prompts += [(generator.generate_words(11), False) for _ in range(2)]
        cases = [{"query": " ".join(words), "should_trigger": label} for words, label in prompts]
        write_text(directory / "evals" / name / "triggers.json", json.dumps(cases, indent=2))
        if number < 20:
            write_text(
                directory / "evals" / name / "test_run.py", "assert sorted([2, 1]) == [1, 2]\n"
            )


def copy_corpus_skills(directory: Path, size: int, seed: int, corpus: Path) -> None:
    """Copy `size` skills from `corpus` in seeded order, repeating them under new names."""
    skills = list(load_catalog(Settings(root=corpus)).named)
    random.Random(seed).shuffle(skills)
    nested = {skill.folder for skill in skills}
    for number in range(size):
        skill = skills[number % len(skills)]
        name = f"{skill.folder.name}-{number}"
        shutil.copytree(
            skill.folder,
            directory / "skills" / name,
            symlinks=True,
            ignore=lambda at, names: [n for n in names if n == ".git" or Path(at, n) in nested],
        )
        text = re.sub("(?m)^name:.*", f"name: {name}", skill.source.text, count=1)
        write_text(directory / "skills" / name / skill.source.path.name, text)


def write_skill_with_large_file(
    name: str, size: int, separator: str, corpus: Path | None, directory: Path
) -> None:
    write_synthetic_skills(directory, 1, seed=0)
    pages = sorted(corpus.rglob("*.md")) if corpus else []
    text = "\n".join(page.read_text(errors="replace") for page in pages) or TextGenerator(
        0
    ).generate_page(100)
    text = text.replace("\n", separator)
    [skill] = (directory / "skills").iterdir()
    with (skill / name).open("a", encoding="utf-8") as file:
        file.write((text * (1 + size // len(text)))[:size])


def commit_and_edit_one_skill(directory: Path) -> None:
    """Commit `directory` to a new git repository, then append a line to one skill."""
    git = ["git", "-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
    write_text(directory / ".gitignore", ".skill-tiers/\n.nox/\n")
    for arguments in (["init", "-q"], ["add", "--all"], ["commit", "-qm", "Base"]):
        subprocess.run([*git, *arguments], cwd=directory, check=True)
    with min(directory.glob("skills/*/SKILL.md")).open("a", encoding="utf-8") as file:
        file.write("\nKeep the answer short.\n")


def write_greeter_skill(directory: Path, body: str = "") -> None:
    head = "---\nname: greeter\ndescription: Greets people. Use when asked for a greeting.\n---\n"
    text = f"{head}Greet the person warmly, by their name.\n{body}"
    write_text(directory / "skills/greeter/SKILL.md", text)


def write_skill_with_files(subdirectory: str, file_count: int, directory: Path) -> None:
    """Write one skill that has a case, a fixture, and `file_count` documents in `subdirectory`."""
    write_skill_with_cases(directory, 1)
    skill, generator = directory / "skills/greeter", TextGenerator(0)
    write_text(skill / "evals/files/guests.csv", "name\nAda\n")
    for number in range(file_count):
        write_text(skill / subdirectory / f"page{number}.md", generator.generate_page(4))


def write_skill_with_sections(section_count: int, directory: Path) -> None:
    write_skill_with_cases(directory, 2)
    write_greeter_skill(directory, "\n" + TextGenerator(0).generate_page(section_count))


def write_skill_with_trigger_cases(case_count: int, directory: Path) -> None:
    """Write one skill with `case_count` trigger cases, and two candidate descriptions."""
    write_greeter_skill(directory)
    generator = TextGenerator(0)
    cases = [
        {"query": " ".join(generator.generate_words(11)), "should_trigger": number % 4 > 0}
        for number in range(case_count)
    ]
    write_text(directory / "evals/greeter/triggers.json", json.dumps(cases))
    candidates = [f"Greets people. Use when a {noun} arrives." for noun in ("guest", "visitor")]
    write_text(directory / "candidates.json", json.dumps(candidates))


def write_skill_with_cases(directory: Path, case_count: int) -> None:
    write_greeter_skill(directory)
    cases = [
        {"id": n, "prompt": f"Greet guest {n}.", "expectations": ["The reply is a greeting."]}
        for n in range(1, case_count + 1)
    ]
    evals = json.dumps({"skill_name": "greeter", "evals": cases})
    write_text(directory / "skills/greeter/evals/evals.json", evals)


def write_text(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
