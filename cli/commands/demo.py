"""`bugquarry demo`."""

from cli import output
from cli.commands.mine import print_summary
from cli.options import AsJson, Home, Verbose, Workers, settings_from
from cli.running import running_flows


def demo(
    workers: Workers = None, home: Home = None, as_json: AsJson = False, verbose: Verbose = False
) -> None:
    """Run the whole pipeline on sample projects. Needs no token and no key."""
    from bugquarry.home import lock_home, make_home
    from miners.samples import unpack_samples

    settings = settings_from(home=home, workers=workers)
    make_home(settings.home)
    settings = settings.model_copy(update={"home": settings.home / "demo", "release_url": None})
    with lock_home(settings.home):
        clones = unpack_samples(settings.home / "samples")
    with running_flows(settings.home, verbose=verbose):
        from flows.mine import mine as flow

        summary = flow([str(clone) for clone in clones], settings=settings)
    print_summary(summary, settings.home, as_json=as_json)
    output.exit_with(summary.finished)
