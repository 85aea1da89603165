"""The files that other tools' dashboards read."""

from tests.behavioral.harness import (
    FAILING_ANSWER,
    PASSING_ANSWER,
    SKILL,
    answer_well_if_offered,
    build_case,
)


def test_flat_layout_holds_only_the_latest_results(harness):
    foreign_file = harness.project.write(f".skill-tiers/{SKILL}/eval-mine/notes.txt", "Keep.")
    harness.write_cases(build_case(1), build_case(2))
    harness.run("--layout", "flat")
    harness.run("--layout", "flat", "--case", 2, "--repeat", 2)
    directory = harness.results_directory
    assert sorted(path.name for path in directory.glob("eval-*")) == [
        *("eval-2", "eval-2.run-2", foreign_file.parent.name)
    ]
    assert (directory / "eval-2/with_skill/outputs/response.txt").read_text() == PASSING_ANSWER
    grading = harness.read_stored_json("eval-2/without_skill/grading.json")
    assert [result["passed"] for result in grading["assertion_results"]] == [False]
    meta = harness.read_stored_json("meta.json")
    assert meta == harness.read_stored_json("iteration-2/meta.json")
    assert (meta["name"], meta["modes"]) == (SKILL, ["with_skill", "without_skill"])
    assert harness.read_stored_json("benchmark.json")["best_model"] is None


def test_benchmark_names_the_best_and_worst_model(harness):
    harness.agent = lambda request: (
        answer_well_if_offered(request) if request.model == "strong" else FAILING_ANSWER
    )
    harness.run("--agent", "builtin:openai-chat:weak", "--agent", "builtin:openai-chat:strong")
    benchmark = harness.read_stored_json("iteration-1/benchmark.json")
    assert benchmark["best_model"].endswith("strong")
    assert benchmark["worst_model"].endswith("weak")
