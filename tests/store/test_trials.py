import json

import pytest

from skill_tiers.core.errors import UsageError
from skill_tiers.core.results.trials import Versions
from skill_tiers.core.sandbox import FileData
from skill_tiers.core.transcript import Transcript
from skill_tiers.core.verdict import Verdict
from skill_tiers.store import TrialDirectory
from skill_tiers.store.records import Execution, Grading, TrialArtifacts

MARKUP = "</script><script>alert(1)</script>"


def build_artifacts(files, answer="Done.", **fields):
    execution = Execution(
        id="1",
        ended=0,
        transcript=Transcript(answer=answer),
        skill_loaded=True,
        versions=Versions(),
        produced=tuple(files),
        **fields,
    )
    return TrialArtifacts(
        execution, {name: FileData(data, name.endswith(".sh")) for name, data in files.items()}
    )


@pytest.fixture
def directory(tmp_path):
    return TrialDirectory(tmp_path / "arm" / "run-1")


def test_archive_round_trips_any_file_name(directory, tmp_path):
    names = [
        "run.sh",
        "a/b.txt",
        "a__b.txt",
        "../up",
        "/top",
        "x" * 300,
        ".git/config",
        "é:?",
        "a:",
    ]
    artifacts = build_artifacts({name: name.encode() for name in [*names, "a?/b"]})
    directory.save_artifacts(artifacts)
    assert directory.load_artifacts(directory.load_execution()).workspace == artifacts.workspace
    written = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert all(directory.path in path.parents and ".git" not in path.parts for path in written)


def test_outputs_have_nested_files_and_answer_without_script_tags(directory):
    directory.save_artifacts(
        build_artifacts({"site/a.txt": b"A", "page.html": MARKUP.encode()}, answer=MARKUP)
    )
    directory.save_grading(Grading(rubric_hash="r", verdicts=(Verdict(MARKUP, "passed", MARKUP),)))
    assert sorted(path.name for path in (directory.path / "outputs").iterdir()) == [
        "final-answer.md.download",
        "page.html.download",
        "site",
        "site__a.txt",
    ]
    assert directory.load_execution().outputs == ("page.html.download", "site/a.txt")
    assert "</script" not in (directory.path / "grading.json").read_text()
    assert directory.load_grading("r").verdicts[0].evidence == MARKUP


def test_grading_json_is_written_only_without_errored_verdicts(directory):
    directory.save_artifacts(build_artifacts({}))
    passed, failed, errored = (Verdict("x", s, "") for s in ("passed", "failed", "errored"))
    directory.save_grading(Grading(rubric_hash="r", verdicts=(passed, failed)))
    summary = json.loads((directory.path / "grading.json").read_text())["summary"]
    assert summary == {"passed": 1, "failed": 1, "total": 2, "pass_rate": 0.5}
    directory.save_grading(Grading(rubric_hash="r", verdicts=(passed, errored)))
    assert not (directory.path / "grading.json").exists()
    assert directory.load_grading("other checks") is None


def test_save_artifacts_backs_up_replaced_execution(directory):
    directory.save_artifacts(build_artifacts({"half.txt": b""}, error="the provider failed"))
    directory.save_artifacts(build_artifacts({"whole.txt": b""}))
    assert "the provider failed" in (directory.path / "earlier-1-trial.json").read_text()
    assert (directory.load_execution().error, directory.load_execution().outputs) == (
        "",
        ("whole.txt",),
    )
    assert not (directory.path / "outputs/half.txt").exists()


@pytest.mark.parametrize("name", ["trial.json", "workspace.zip"])
@pytest.mark.parametrize("content", [b"", b"\xff\xfe", b"[]", b'{"version": 1}'])
def test_corrupt_file_error_names_the_file(directory, name, content):
    directory.save_artifacts(build_artifacts({"a": b"A"}))
    (directory.path / name).write_bytes(content)
    with pytest.raises(UsageError, match=f"{name} is corrupt"):
        directory.load_artifacts(directory.load_execution())
