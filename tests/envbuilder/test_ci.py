import shlex

from hypothesis import given
from hypothesis import strategies as st

from envbuilder.ci.configs import PLACEHOLDER_KEY, read_ci
from envbuilder.ci.shell import split_commands
from envbuilder.languages.python.ci_job import RUNS_TESTS
from envbuilder.languages.python.installs import read_installs

WORKFLOW = """
env:
  MODE: offline
  PATH: /evil
  OPENAI_API_KEY: ${{ secrets.KEY }}
  DEPLOY_TOKEN: ${{ secrets.TOKEN }}
jobs:
  integration-test:
    steps: [{run: "pip install .[cloud] && pytest"}]
  lint:
    steps: [{run: "pip install .[lint]"}]
  unit:
    strategy: {matrix: {python: [3.9, 3.10]}}
    steps:
      - uses: actions/setup-python@v5
        with: {python-version: "${{ matrix.python }}"}
      - run: |
          sudo apt-get install -y libpq-dev 2>/dev/null
          export LEVEL=3
          mkdir -p ~/.app && cp tests/config.yaml ~/.app/
          cp tests/config.yaml /etc/passwd
          make test
"""
FILES = {
    ".github/workflows/ci.yml": WORKFLOW,
    ".github/workflows/broken.yml": "jobs: [",
    "Makefile": "UV := uv\ntest: setup\n\t@tox\n"
    "setup:\n\t$(UV) sync --extra a --group=b\n\tsh i.sh\n",
    "i.sh": "pip install -U pip 'respx>=0.20' -e '.[c, D]' -r ci.txt\nsh i.sh\n",
    "ci.txt": "-r more.txt\n--index-url https://example.invalid\nsix==1.16.0 --hash=sha256:0\n",
    "more.txt": "\ufeffattrs  # why\r\n-r ci.txt\r\n",
    "tox.ini": "[testenv]\nextras = e\ndeps =\n  pytest-mock\n",
    "tests/config.yaml": "",
}


def test_the_unit_test_job_is_followed_into_make_scripts_and_tox(repository):
    tree = repository.tree(FILES)
    job = read_ci(tree, RUNS_TESTS)
    installs = read_installs(tree, job)
    assert job.inputs["python-version"] == ["3.9", "3.10"]
    assert job.variables == {"MODE": "offline", "LEVEL": "3", "OPENAI_API_KEY": PLACEHOLDER_KEY}
    assert job.system_packages() == ["libpq-dev"]
    assert job.copies(tree) == [("tests/config.yaml", "/root/.app/config.yaml")]
    assert (installs.extras, installs.groups) == ({"a", "c", "d", "e"}, {"b"})
    assert installs.packages == ["respx>=0.20", "attrs", "six==1.16.0", "pytest-mock"]


@given(st.lists(st.lists(st.text("ab -=[]$", min_size=1), min_size=1), min_size=1))
def test_quoted_commands_are_split_as_they_were_joined(commands):
    assert list(split_commands(" && ".join(map(shlex.join, commands)))) == commands


def test_the_job_named_for_tests_wins_and_dockers_host_becomes_loopback(repository):
    job = "jobs: {{linux: {{runs-on: ubuntu-latest, env: {{DB: '{}'}}, steps: [{{run: tox}}]}}}}"
    files = {
        ".github/workflows/packages.yml": job.format("packages"),
        ".github/workflows/tests.yml": job.format("postgres://172.17.0.1/app"),
    }
    found = read_ci(repository.tree(files), RUNS_TESTS)
    assert found.variables == {"DB": "postgres://127.0.0.1/app"}
