import pytest
from click.testing import CliRunner

from jsondrop.cli.main import commands


@pytest.fixture
def jsondrop(rig, aws_environment):
    """Runs a command on the rig's config within this process, which spares a second of imports."""

    def run(name, *arguments, status=0):
        line = [name, "-c", str(rig.config_path), *arguments]
        result = CliRunner().invoke(commands, line, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run
