import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
TOOLS = ROOT / ".tools"
PUBLISHED = ("leakguard", "rules", "pyproject.toml", "README.md", "action.yml", ".pre-commit-hooks.yaml")
CI_VARIABLES = ("GITHUB_WORKSPACE", "GITHUB_STEP_SUMMARY", "CI_PROJECT_DIR")


class Repository:
    """A new git repository, and a shell in it that has the tools of this environment."""

    def __init__(self, path, hook_home):
        self.path = path
        self.env = {k: v for k, v in os.environ.items() if not k.startswith(("GIT_", "PRE_COMMIT", *CI_VARIABLES))}
        self.env |= {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], str(TOOLS / "conda/bin")]),
            "PRE_COMMIT_HOME": str(hook_home),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "NO_COLOR": "1",
        }
        self.run("git init -q && git config user.name Tester && git config user.email tester@example.com")

    def append(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        with open(self.path / name, "a", encoding="utf-8") as file:
            file.write(text)

    def run(self, command, exits=0):
        done = subprocess.run(
            command,
            shell=True,
            cwd=self.path,
            env=self.env,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        assert done.returncode == exits, f"$ {command}\n{done.stdout}"
        return done.stdout


@pytest.fixture(autouse=True)
def outside_ci(monkeypatch):
    for name in CI_VARIABLES:
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def sarif_validator():
    path = TOOLS / "package/lib/schemas/sarif-2.1.0-rtm.5.json"
    if not path.exists():
        pytest.skip("no SARIF schema; `make test` gets it where npm is installed")
    schema = json.loads(path.read_bytes())
    return jsonschema.validators.validator_for(schema)(schema, format_checker=jsonschema.FormatChecker())


@pytest.fixture(scope="session")
def hook_home(tmp_path_factory):
    return tmp_path_factory.mktemp("pre-commit")


@pytest.fixture(scope="session")
def published(tmp_path_factory, hook_home):
    """The working tree, as a git repository with the tag `v1.0`."""
    path = tmp_path_factory.mktemp("published")
    for name in PUBLISHED:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, path / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(ROOT / name, path)
    Repository(path, hook_home).run("git add . && git commit -q -m Publish && git tag v1.0")
    return path


@pytest.fixture
def repository(tmp_path, hook_home):
    (tmp_path / "team").mkdir()
    return Repository(tmp_path / "team", hook_home)


@pytest.fixture(scope="session")
def blocks(published):
    """The code blocks of a page of the docs, each with the name of the file that it shows, if any."""

    def read(page):
        for token in MarkdownIt().parse((ROOT / "docs" / page).read_text(encoding="utf-8")):
            if token.type == "fence":
                text = token.content.replace("LEAKGUARD_URL", published.as_uri()).replace("LEAKGUARD_REV", "v1.0")
                title = re.search(r'title="(.+)"', token.info)
                yield title and title[1], text

    return read


@pytest.fixture
def follow(repository, blocks):
    """Do as a page says: add to the files that it shows, run its commands, and expect their output and exit codes."""

    def run(page):
        for name, text in blocks(page):
            if name:
                repository.append(name, text)
            for command, *shown in (step.splitlines() for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]):
                output = repository.run(command, exits=int(command.endswith("# exits 1")))
                pattern = r"[\s\S]*".join(re.escape(line).replace(re.escape("..."), ".*") for line in shown)
                assert re.search(pattern, output), f"$ {command}\n{output}"

    return run
