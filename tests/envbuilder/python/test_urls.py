import pytest

from envbuilder.languages.environment_patch import EnvironmentPatch
from envbuilder.languages.python.dependencies import collect_requirements
from envbuilder.languages.python.inference import make_spec
from envbuilder.languages.python.language import Python
from envbuilder.languages.python.manifests import ProjectMetadata
from envbuilder.languages.python.run_autofix import autofix_test_run
from tests.support import manifest

GIT = "https://example.invalid/acme/acme-lib.git"
CI = "on: push\njobs:\n  test:\n    steps:\n      - run: pip install {}\n      - run: pytest\n"
POETRY = '[tool.poetry]\nname = "app"\n[tool.poetry.dependencies]\nsix = "*"\n'
SOURCES = [
    {"pyproject.toml": manifest("app", "six", f"Acme_Lib[x] @ git+{GIT}@main")},
    {"pyproject.toml": manifest("app", "six", "acme-lib @ {root:uri}/../lib")},
    {
        "pyproject.toml": manifest(
            "app", "six", "acme-lib>=1", tail=f'[tool.uv.sources]\nacme-lib = {{git = "{GIT}"}}'
        )
    },
    {"pyproject.toml": POETRY + f'acme-lib = {{git = "{GIT}", rev = "v1"}}'},
    {"pyproject.toml": POETRY + '[tool.poetry.group.dev.dependencies]\nacme-lib = {url = "x:/y"}'},
    {"requirements.txt": f"six\nacme-lib\n-e git+{GIT}@v1#egg=acme_lib"},
    {"requirements.txt": f"six\ngit+{GIT}@feature/x  # Soon on the index."},
    {"requirements.txt": "six\nhttps://example.invalid/acme/acme-lib/archive/refs/v1.zip"},
    {"requirements.txt": "six\nhttps://example.invalid/acme_lib-1.0-py3-none-any.whl"},
    {
        "pyproject.toml": manifest("app", "six"),
        ".github/workflows/ci.yml": CI.format(f"'acme-lib @ git+{GIT}'"),
    },
]


def split_of(repository, settings, files):
    repository.commit("Start", files)
    return repository.split({"app/a.py": "x = 1\n"}, settings)


@pytest.mark.parametrize("files", SOURCES)
def test_a_name_with_a_url_is_left_out_and_recorded(repository, settings, files):
    split = split_of(repository, settings, files)
    spec = make_spec(split)
    tree = split.change.fix
    declared = collect_requirements(spec, tree)
    assert declared.core + declared.optional == ["six"]
    assert spec.by_url == spec.dropped == ["acme-lib"]
    assert "from a URL: acme-lib" in Python().layers(spec, split)[-1].script


def test_nothing_brings_it_back_from_the_index(repository, settings):
    split = split_of(repository, settings, SOURCES[0])
    spec = make_spec(split)
    tree = split.change.fix
    assert (
        autofix_test_run(spec, tree, "No module named 'acme_lib'\nNo module named 'acme'") is None
    )
    assert autofix_test_run(spec, tree, "No module named 'yaml'")[0].added == ["pyyaml"]
    with pytest.raises(ValueError, match="from a URL"):
        Python.apply_patch(spec, EnvironmentPatch(packages=["acme-lib==1"]))
    assert Python().reuse(spec, spec.but(pins=["six==1"]))
    assert not Python().reuse(spec, spec.but(pins=["acme-lib==1"]))
    described = {"": ProjectMetadata(requires=[f"other @ git+{GIT}"])}
    assert not Python().reuse(spec, spec.but(pins=["other==1"], described=described))


def test_an_extra_that_is_not_installed_still_bars_its_name(repository, settings):
    extra = f'[project.optional-dependencies]\ngpu = ["acme-lib @ git+{GIT}"]'
    split = split_of(repository, settings, {"pyproject.toml": manifest("app", tail=extra)})
    spec = make_spec(split)
    tree = split.change.fix
    spec, _ = autofix_test_run(spec, tree, "No module named 'acme_lib'")
    assert (spec.extras, spec.added) == (["gpu"], [])
    assert autofix_test_run(spec, tree, "No module named 'acme_lib'") is None


OWN = manifest("app", "acme-lib>=4")
EGG = f"git+{GIT}@main#egg=acme-lib"
DEV_EXTRA = f'[project.optional-dependencies]\ndev = ["acme-lib @ git+{GIT}"]'


@pytest.mark.parametrize(
    "files",
    [
        {"pyproject.toml": OWN, ".github/workflows/ci.yml": CI.format(f"'{EGG}'")},
        {"pyproject.toml": OWN, "requirements-dev.txt": f"-e {EGG}"},
        {"pyproject.toml": manifest("app", "acme-lib>=4", tail=DEV_EXTRA)},
        {"requirements.txt": "acme-lib>=4", "requirements-dev.txt": EGG},
    ],
)
def test_a_url_in_ci_or_an_extra_leaves_the_projects_own_requirement(repository, settings, files):
    split = split_of(repository, settings, files)
    spec = make_spec(split)
    tree = split.change.fix
    declared = collect_requirements(spec, tree)
    assert declared.core + declared.optional == ["acme-lib>=4"]
    assert spec.by_url == spec.dropped == []
    assert Python().reuse(spec, spec.but(pins=["acme-lib==4"]))


def test_a_url_in_a_requirements_file_leaves_what_only_running_setup_py_reveals(
    repository, settings
):
    script = 'setup(name="app", install_requires=sorted(["acme-lib>=4"]))'
    split = split_of(repository, settings, {"setup.py": script, "requirements-dev.txt": EGG})
    spec = make_spec(split)
    declared = collect_requirements(
        spec, split.change.fix, lambda root: ProjectMetadata(requires=["acme-lib>=4"])
    )
    assert (declared.core, declared.by_url, spec.dropped) == (["acme-lib>=4"], (), [])
