from dataclasses import dataclass

import pytest


@dataclass
class ParsedFile:
    cases: tuple
    diagnostics: list

    @property
    def case(self):
        assert [diagnostic.problem for diagnostic in self.diagnostics] == []
        (case,) = self.cases
        return case

    @property
    def checks(self):
        return [(check.kind, check.args) for check in self.case.checks]

    @property
    def only_diagnostic(self):
        """The only diagnostic: its kind, and its message and help."""
        (diagnostic,) = self.diagnostics
        return diagnostic.kind.name, f"{diagnostic.problem.message}. {diagnostic.problem.help}"


@pytest.fixture
def read(project):
    """Reads one file of the skill csv-table, beside the skill pdf."""
    project.skill("csv-table")
    project.skill("pdf")

    def read_file(content, name="evals.json", **settings):
        project.write(f"evals/csv-table/{name}", content)
        catalog = project.catalog(**settings)
        skill = catalog.skills[0]
        return ParsedFile(catalog.tests.get_cases(skill), catalog.tests.get_diagnostics(skill))

    return read_file


@pytest.fixture
def read_case(read):
    def read_one(settings=None, **keys):
        entry = {"prompt": "Convert it.", "expected_output": "A table.", **keys}
        return read({"evals": [entry]}, **(settings or {}))

    return read_one
