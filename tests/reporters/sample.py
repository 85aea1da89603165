"""A report with a row in every section, with `text` in every field that holds untrusted text."""

from skill_tiers.behavioral.findings import add_gate_findings
from skill_tiers.core.errors import Outcome
from skill_tiers.core.findings import Finding, Severity
from skill_tiers.core.report import CaseEntry, Report, SkillEntry, TierResult
from skill_tiers.core.results.capabilities import SkillCapabilities
from skill_tiers.core.results.comparisons import ArmTotals, Comparison, Delta, Gate, Rate
from skill_tiers.core.results.listings import Listing
from skill_tiers.core.results.routing import RankedSkill, Routing, SimilarSkillPair
from skill_tiers.core.results.scripts import ScriptResult
from skill_tiers.core.results.trials import Iteration, TrendPoint, TrialResult
from skill_tiers.core.transcript import Step, ToolCall, Usage
from skill_tiers.core.verdict import Verdict

ARMS = ("with_skill", "without_skill")


def make_finding(text="it is wrong", **fields):
    defaults = {
        "tier": "lint",
        "rule": "dead-link",
        "severity": Severity.ERROR,
        "skill": text,
        "path": f"skills/{text}/SKILL.md",
        "line": 7,
        "message": text,
        "help": text,
        "excerpt": text,
        "mark": (0, 2),
        "before": (text,),
        "details": (text,),
        "fingerprint": "abc",
    }
    return Finding(**defaults | fields)


def make_trial(text, arm):
    return TrialResult(
        skill=text,
        case=text,
        agent=text,
        arm=arm,
        repeat=1,
        status="failed",
        skill_loaded=True,
        reused=False,
        checks=(Verdict(text, "failed", text),),
        prompt=text,
        answer=text,
        steps=(Step(source="agent", tool_calls=(ToolCall("1", text, {text: [text]}, text),)),),
        folder=".skill-tiers/trial",
        files=("page.html",),
    )


def make_comparison(text):
    rate, usage = Rate(0, 1, 0.0, 0.8), Usage(cost_usd=None)
    shared = dict.fromkeys(("passed", "loaded", "passed_when_loaded"), rate)
    shared |= dict.fromkeys(("checks_passed", "checks_graded", "errors", "reused", "seconds"), 0)
    counts = dict.fromkeys(("value", "pairs", "cases", "arm_passed", "baseline_passed"), 0)
    delta = Delta(
        arm=ARMS[0],
        baseline=ARMS[1],
        direction="inconclusive",
        low=-1,
        high=1,
        summary=text,
        **counts,
    )
    return Comparison(
        skill=text,
        agent=text,
        arms=tuple(ArmTotals(arm=arm, usage=usage, judge_usage=usage, **shared) for arm in ARMS),
        deltas=(delta,),
        gates=(Gate(kind="case", case=text, outcome=Outcome.FAILED, message=text),),
    )


def make_report(text="it is wrong"):
    trend = tuple(
        TrendPoint(iteration=n, agent=text, arm=ARMS[0], passed=n - 1, graded=1) for n in (1, 2)
    )
    report = Report(
        outcome=Outcome.FAILED,
        tiers=[TierResult(tier, text, Outcome.FAILED) for tier in ("lint", "behavioral")],
        skills=[SkillEntry(text, f"skills/{text}", text), SkillEntry("healthy", "skills/healthy")],
        findings=[
            make_finding(text),
            make_finding(text, suppressed=True, reason=text, fingerprint="def"),
        ],
        abilities=[SkillCapabilities(skill=text, path=f"skills/{text}", hosts=(text,))],
        routing=[
            Routing(
                skill=text,
                prompt=text,
                should_trigger=True,
                score=0,
                rank=1,
                ranking=(RankedSkill(text, 1),),
            )
        ],
        neighbours=[SimilarSkillPair(skill=text, other="healthy", similarity=0.5, shared=(text,))],
        scripts=[ScriptResult(skill=text, path=text, status="failed", seconds=1, output=text)],
        listings=[Listing(skill=text, agent=text, status="cut")],
        cases=[CaseEntry(text, text, 1, path="evals/evals.json", line=4)],
        iterations=[
            Iteration(
                skill=text,
                number=2,
                folder=text,
                model="rehearsal",
                finished=True,
                trend=trend,
                notes=("A rehearsal.",),
            )
        ],
        trials=[make_trial(text, arm) for arm in ARMS],
        comparisons=[make_comparison(text)],
    )
    return add_gate_findings(report)
