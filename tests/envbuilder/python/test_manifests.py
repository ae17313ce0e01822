from envbuilder.languages.python.manifests import ProjectMetadata, read_project, with_built_metadata


def test_built_metadata_gives_extras():
    lines = ["Name: My.App", "Requires-Dist: six", 'Requires-Dist: mock; extra == "Unit_Test"']
    project = with_built_metadata(ProjectMetadata(dynamic=True), "\n".join(lines))
    assert (project.name, project.requires, list(project.extras)) == (
        "my-app",
        ["six"],
        ["unit-test"],
    )


def test_a_group_keeps_its_requirements_beside_a_cycle_and_an_unknown_include(repository):
    groups = """
    [dependency-groups]
    dev = [{include-group = "test"}, {include-group = "gone"}, "ruff"]
    test = ["mock", {include-group = "dev"}]
    """
    project = read_project(repository.tree({"pyproject.toml": groups}), "")
    assert project.groups == {"dev": ["ruff", "mock"], "test": ["mock", "ruff"]}
