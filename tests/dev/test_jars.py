import os
import subprocess

from jsondrop.dev.process import free_port
from tests.support.rig import JSONDROP


def test_an_unreachable_repository_is_named_and_leaves_no_half_made_cache(tmp_path):
    port = free_port()
    (tmp_path / ".jgorc").write_text(f"[repositories]\ncentral = http://127.0.0.1:{port}\n")
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    command = (*JSONDROP, "dev", "--servers-only", "--dir", tmp_path / "dev")
    done = subprocess.run(command, env=env, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("jsondrop: cannot fetch Apache Kafka")
    assert str(port) in done.stderr
    assert [path.name for path in (tmp_path / ".cache/jsondrop").iterdir()] == ["lock"]
