import pytest

from skill_tiers.trigger.collisions import MAX_COLLISIONS_PER_SKILL
from tests.trigger.catalogs import SKILLS, get_active_severities, write_catalog

ORIGINAL = SKILLS["csv-table"][0]
COPY = ORIGINAL.replace("spreadsheets", "exports")
DEPLOY = "Deploys a container to {} with health checks, rollbacks, secrets, logging and alerts."


def allow_collision(project, *skills):
    entry = {"skills": skills, "reason": "kept for old users"}
    project.write("skill-tiers.yaml", {"trigger": {"allow_collisions": [entry]}})


def test_collision_is_reported_once_with_differing_terms(project):
    write_catalog(project)
    project.skill("grid-maker", COPY)
    [finding] = project.findings("trigger", rule="description-collision")
    assert finding["severity"] == "error"
    assert "markdown" in finding["details"][0]
    assert finding["details"][1:] == ["only csv-table: spreadsheets", "only grid-maker: exports"]
    assert project.run("trigger", "skills/grid-maker").code == 1
    assert project.run("trigger", "skills/photo-shrink").code == 0


def test_secret_in_description_is_redacted_in_terms_and_routing_file(project):
    token = "ghp_" + "a1b2c3d4e5f6" * 3
    project.skill("csv-table", f"{ORIGINAL} {token}")
    project.skill("grid-maker", COPY)
    out = project.run("trigger", "--record-routing", "--format", "json").out
    assert "description-collision" in out
    assert token[8:20] not in out + (project.root / "skill-tiers.routing.json").read_text()


@pytest.mark.parametrize(
    ("names", "collides"), [(("aws-deploy", "azure-deploy"), False), (("ship", "launch"), True)]
)
def test_collision_exempts_siblings_distinguished_by_name(project, names, collides):
    for name, cloud in zip(names, ("AWS", "Azure"), strict=True):
        project.skill(name, DEPLOY.format(cloud))
    [pair] = project.report("trigger")["neighbours"]
    assert (pair["collides"], bool(pair["excused"])) == (collides, not collides)


def test_similarity_is_independent_of_unrelated_skills(project):
    project.skill("csv-table", ORIGINAL)
    project.skill("grid-maker", COPY)
    alone = project.report("trigger")["neighbours"][0]
    for number in range(30):
        project.skill(f"s{number}", f"Brews tea{number}. Use when the user wants blend{number}.")
    assert project.report("trigger")["neighbours"][0] == alone


@pytest.mark.promise(number=8)
def test_allowed_collision_is_counted_as_suppressed(project):
    write_catalog(project)
    project.skill("grid-maker", COPY)
    allow_collision(project, "grid-*", "csv-table")
    result = project.run("trigger", "--strict")
    assert result.code == 0
    assert "1 suppressed" in result.out
    assert project.run("trigger", "--no-config").code == 1


def test_stale_allowed_collision_is_reported(project):
    write_catalog(project)
    allow_collision(project, "csv-table", "gone")
    [finding] = project.findings("trigger")
    assert (finding["rule"], finding["path"]) == ("stale-allowed-collision", "skill-tiers.yaml")


def test_collision_ignores_same_name_and_unlisted_skills(project):
    project.skill()
    project.skill(at=".claude/skills")
    project.skill("by-hand", extra="disable-model-invocation: true")
    assert "description-collision" not in get_active_severities(project.report("trigger"))


def test_collision_report_size_is_linear(project):
    for number in range(40):
        project.skill(f"copy-{number}")
    report = project.report("trigger")
    named = {pair[key] for pair in report["neighbours"] for key in ("skill", "other")}
    assert len(named) == 40
    assert len(report["neighbours"]) <= 40 * MAX_COLLISIONS_PER_SKILL


@pytest.mark.parametrize(
    ("first", "second", "severity"),
    [
        (("queue-py", "Python"), ("queue-ts", "TypeScript"), None),
        (("queue-go", "servers"), ("queue-zig", "servers"), None),
        (("queue-go", "servers"), ("queue-copy", "servers"), "error"),
        (("reader", "PDF"), ("viewer", "Word"), None),
        (("ship", "Heroku"), ("launch", "Netlify"), "warning"),
        (("acme-north", "servers"), ("acme-south", "big servers quickly"), "warning"),
        (("acme-north", "servers"), ("acme-south", "servers"), "error"),
        (("acme-north-queue", "servers"), ("acme-south-queue", "servers"), "warning"),
        (("queue-1-5", "servers"), ("queue-2-0", "servers"), "warning"),
        (("acme-queue-1", "servers"), ("acme-queue-2", "servers"), "error"),
        (("acme-queue-tool", "servers"), ("acme-queue-helper", "servers"), "error"),
        (("acme", "Acme"), ("acmecloud", "Acme Cloud"), "warning"),
        (("ship", "edge nodes"), ("cluster-ship", "cluster hosts"), "warning"),
        (("ship-py", "Python"), ("launcher", "Python hosts"), "error"),
    ],
)
def test_collision_severity_depends_on_evidence_of_variant(project, first, second, severity):
    for name, target in (first, second):
        project.skill(name, DEPLOY.format(target))
    severities = get_active_severities(project.report("trigger"))
    assert severities.get("description-collision") == severity


def test_collision_is_warning_across_plugins(project):
    project.skill("csv-table", ORIGINAL, at="plugins/a/skills")
    project.skill("table", ORIGINAL, at="plugins/b/skills")
    assert get_active_severities(project.report("trigger"))["description-collision"] == "warning"


def test_collision_is_warning_if_name_and_description_add_a_product(project):
    template = "Use when the user names {} and needs its official reference documentation."
    project.skill("acme", template.format("Acme"))
    project.skill("acme-admin", template.format("Acme Admin"))
    assert get_active_severities(project.report("trigger"))["description-collision"] == "warning"


def test_collision_is_warning_if_description_redirects_to_sibling(project):
    project.skill("csv-table", ORIGINAL)
    project.skill("grid-maker", f"{COPY} Prefer csv-table.")
    assert get_active_severities(project.report("trigger"))["description-collision"] == "warning"


@pytest.mark.parametrize(("skill_count", "severity"), [(4, "error"), (5, "warning")])
def test_collision_is_warning_for_boilerplate_description(project, skill_count, severity):
    for name in ["plan", "commit", "review", "release", "triage"][:skill_count]:
        project.skill(name, "Only invoke when an orchestrator names this step.")
    assert get_active_severities(project.report("trigger"))["description-collision"] == severity


def test_collision_of_deprecated_stubs_is_warning(project):
    for name in ("stack", "workspace"):
        project.skill(name, "Deprecated. Load it only if a workflow names this old id.")
    assert get_active_severities(project.report("trigger"))["description-collision"] == "warning"
