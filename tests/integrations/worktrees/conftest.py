import pytest
from support import repository, write


@pytest.fixture
def shop(workspace):
    write(workspace / "cart.py", "one\ntwo\n")
    write(workspace / ".gitignore", ".env\n*.log\nenclave.local.toml\n")
    repository(workspace)
    return workspace
