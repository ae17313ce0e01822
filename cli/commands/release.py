"""`bugquarry release`."""

from bugquarry.errors import BugquarryError
from cli import output
from cli.options import AsJson, Home, settings_from


def release(home: Home = None, as_json: AsJson = False) -> None:
    """Publish the verified tasks, if any has changed since the last release."""
    from verifier.tasks.publishing import publish

    settings = settings_from(home=home)
    published = publish(settings)
    if not published:
        raise BugquarryError(f"{settings.home} has no verified task yet. Run `bugquarry mine`.")
    if as_json:
        output.print_json(published)
    else:
        output.say(output.describe_release(published))
