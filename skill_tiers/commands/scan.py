"""`scan`: the static analysis and, with --review, a model's review."""

from msgspec import structs

from skill_tiers import scan
from skill_tiers.catalog import Catalog
from skill_tiers.core.errors import UsageError
from skill_tiers.core.report import Report
from skill_tiers.scan.rules.review import MODEL_REVIEW
from skill_tiers.settings import Settings
lazy from skill_tiers.commands.model_review import add_review

_CONNECTION_FLAGS = {
    "base_url": "--base-url",
    "api_key_env": "--api-key-env",
    "scheduler": "--scheduler",
}


def run(catalog: Catalog, settings: Settings) -> Report:
    report = scan.run(catalog, settings)
    if settings.scan.review and MODEL_REVIEW.is_enabled(settings.rule_config):
        return add_review(report, catalog, settings.scan.review)
    return report


def restrict_review_settings(settings: Settings, user_settings: Settings) -> Settings:
    """Return `settings` with no higher caps than `user_settings`, which lack the project's config.

    Raises `UsageError` if that config chooses where the user's API key is sent. `scan` and `check`
    are run on strangers' repositories.
    """
    project, user = settings.behavioral, user_settings.behavioral
    for key, flag in _CONNECTION_FLAGS.items():
        if getattr(project, key) != getattr(user, key):
            raise UsageError(
                f"--review does not take behavioral.{key} from the project's config, "
                "which could send your API key to any server",
                f"Pass {flag} or --no-config, or set it in your user config.",
            )
    behavioral = structs.replace(
        project,
        max_cost=min(project.max_cost, user.max_cost),
        max_tokens=min(project.max_tokens, user.max_tokens),
    )
    return structs.replace(settings, behavioral=behavioral)
