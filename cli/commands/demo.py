"""`bugquarry demo`."""

from cli import output
from cli.commands.mine import print_summary
from cli.options import AsJson, Home, Quiet, Verbose, Workers, settings_from
from cli.running import running_flows


def demo(
    workers: Workers = None,
    home: Home = None,
    as_json: AsJson = False,
    verbose: Verbose = False,
    quiet: Quiet = False,
) -> None:
    """Run the whole pipeline on sample projects. Needs no token and no key."""
    from bugquarry.home import lock_home, make_home
    from bugquarry.secrets import SecretUrl
    from miners.samples import ISSUES, unpack_samples

    settings = settings_from(home=home, workers=workers)
    make_home(settings.home)
    samples = settings.home / "demo/samples"
    own = {
        "home": samples.parent,
        "release_url": None,
        "clone_url": SecretUrl(f"{samples}/{{name}}"),
    }
    settings = settings.model_copy(update=own)
    with lock_home(settings.home):
        clones = unpack_samples(samples)
    with running_flows(settings.home, verbose=verbose, quiet=quiet):
        from flows.mine import mine as flow

        summary = flow([str(clone) for clone in clones], ISSUES, settings=settings)
    print_summary(summary, settings.home, as_json=as_json)
    output.exit_with(summary.finished)
