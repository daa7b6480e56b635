"""What a result came from: code, libraries, command and data."""

import platform
import subprocess
import sys
from importlib.metadata import version
from typing import Any

from lmrl.models.usage import FORMAT_VERSION

_LIBRARIES = ("lmrl", "torch", "lightning", "transformers", "tokenizers", "datasets", "hydra-core")


def provenance(command: list[str], fingerprints: dict[str, str]) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "git": git_state(),
        "versions": {"python": platform.python_version()} | {name: version(name) for name in _LIBRARIES},
        "platform": sys.platform,
        "command": command,
        "data": fingerprints,
    }


def git_state() -> dict[str, Any] | None:
    """Of the repository that the command ran in, if any."""

    def git(*arguments: str) -> str:
        return subprocess.run(["git", *arguments], capture_output=True, text=True, check=True).stdout.strip()

    try:
        commit, branch = git("rev-parse", "HEAD", "--abbrev-ref", "HEAD").splitlines()
        return {"commit": commit, "branch": branch, "dirty": bool(git("status", "--porcelain", "--untracked-files=no"))}
    except (OSError, subprocess.CalledProcessError):
        return None
