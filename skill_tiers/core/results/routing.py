"""Report rows of the trigger tier."""

from enum import StrEnum

from msgspec import Struct


class NotJudged(StrEnum):
    """Why lexical scoring does not apply to a prompt."""

    NOT_LEXICAL = "marked lexical: false"
    OTHER_SCRIPT = "in another script than the description"
    NOT_INVOCABLE = "the model cannot invoke the skill"
    NEGATED = "a near-miss that negates the keywords"
    EXCLUDED = "a near-miss that the description excludes"


class RankedSkill(Struct, frozen=True):
    """One skill in a prompt's ranking."""

    skill: str
    match: float
    terms: tuple[str, ...] = ()
    """The prompt's words that contribute to the match, by descending weight."""


class Routing(Struct, frozen=True, kw_only=True):
    """One prompt, scored against the whole catalog."""

    skill: str
    skill_path: str = ""
    """The skill's `SkillEntry.path`. Unlike its name, it is unique."""
    prompt: str
    should_trigger: bool
    score: float
    """The skill's match minus half of the best other skill's."""
    rank: int
    """The skill's rank in the catalog, from 1. A tie takes the worse rank."""
    match: float = 0.0
    """The similarity of the prompt to the skill's name and description, from 0."""
    case: str = ""
    """The case's id. A prompt from --prompt has none, and has one row for each skill shown."""
    as_labelled: bool = True
    """Whether the skill wins a positive, or does not win a near-miss."""
    advisory: bool = False
    """True for a task's prompt, which no gate counts."""
    not_judged: NotJudged | None = None
    excused: str = ""
    """Why a near-miss that ranks the skill first is not a false positive."""
    terms: tuple[str, ...] = ()
    """The prompt's words that the skill matches, by descending weight."""
    missing: tuple[str, ...] = ()
    """For a positive that lost, its words that the description lacks."""
    ranking: tuple[RankedSkill, ...] = ()
    """The first few skills that match at all."""


class SkillRouting(Struct, frozen=True, kw_only=True):
    """One skill's routing metrics, over the prompts that were judged."""

    skill: str
    skill_path: str = ""
    """The skill's `SkillEntry.path`. Unlike its name, it is unique."""
    positives: int
    ranked_first: int
    near_misses: int = 0
    near_misses_drawn: int = 0
    """False positives."""
    not_judged: int = 0
    advisory: bool = False
    likeness: float | None = None
    """The mean cosine of the description, without the name, to the positives."""
    auc: float | None = None
    """How often a positive outscores a near-miss."""


class SimilarSkillPair(Struct, frozen=True, kw_only=True):
    """Two similar descriptions: a collision, or a skill and its nearest neighbor."""

    skill: str
    skill_path: str = ""
    """The skill's `SkillEntry.path`. Unlike its name, it is unique."""
    other: str
    other_path: str = ""
    similarity: float
    collides: bool = False
    excused: str = ""
    """Why a pair over the similarity threshold is not a collision."""
    shared: tuple[str, ...] = ()
    only_skill: tuple[str, ...] = ()
    only_other: tuple[str, ...] = ()
