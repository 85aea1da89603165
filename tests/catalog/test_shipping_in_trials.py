"""What reaches the model in a real `behavioral` run."""

import pytest

from skill_tiers.gateway.scripted import ScriptedModel, call

pytestmark = pytest.mark.promise(number=6)

PRIVATE_TEXT = "private-marker"
DUMP_FILES = 'find . "$HOME" -type f -not -name "*.pyc" -exec cat {} +'


def reply_with_file_dump(request):
    return "Done." if "-exec cat" in request.text else call("bash", command=DUMP_FILES)


@pytest.mark.parametrize("flags", [(), ("--baseline", "HEAD")])
def test_agent_reads_no_dotenv_ignored_file_or_earlier_report(project, flags):
    project.write("SKILL.md", "---\nname: top\ndescription: Converts tables.\n---\nConvert it.\n")
    check = {"kind": "contains", "value": PRIVATE_TEXT}
    case = {"prompt": "Convert it.", "workspace": "files", "checks": [check]}
    project.write("evals/evals.json", {"evals": [case]})
    project.write(".gitignore", "*.key\n")
    for name in ("scripts/.env", "scripts/id.key", "evals/files/id.key"):
        project.write(name, PRIVATE_TEXT)
    project.write("scripts/run.sh", "shipped-marker")
    project.write("evals/files/input.txt", "fixture-marker")
    project.commit()
    with ScriptedModel(reply_with_file_dump) as model:
        endpoint = [
            "--model",
            "openai-chat:gpt-4o-mini",
            "--base-url",
            model.base_url("openai-chat"),
        ]
        command = ["behavioral", *endpoint, "--sandbox", "local", "--repeat", "1", *flags]
        project.run(*command, "--junit", "first.xml", "--html", "docs/first.html")
        assert PRIVATE_TEXT in (project.root / "first.xml").read_text()
        result = project.run(*command)
    sent = "".join(request.text for request in model.requests)
    assert [text in sent for text in ("shipped-marker", "fixture-marker")] == [True, True]
    assert PRIVATE_TEXT not in sent
    plan = " ".join((result.out + result.err).split())
    assert "scripts/.env (dotenv); scripts/id.key (git-ignored)" in plan
