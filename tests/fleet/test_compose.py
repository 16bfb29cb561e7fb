import subprocess
import sys

import yaml

from tests.fleet.plain import DOCKERFILE, IMAGE_HOME, ROOT, PlainFleet, load_compose, mounts
from tests.support.broker import free_port

SERVICES = load_compose()["services"]


def follows_the_specification(path):
    command = [sys.executable, "-m", "check_jsonschema", "--builtin-schema", "vendor.compose-spec", path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.stdout, result.stderr
    return result.returncode == 0


def test_the_file_follows_the_compose_specification_which_a_misspelling_does_not(tmp_path):
    assert follows_the_specification(ROOT / "docker-compose.yml")
    (tmp_path / "wrong.yml").write_text(yaml.safe_dump(load_compose()).replace("healthcheck", "health_check"))
    assert not follows_the_specification(tmp_path / "wrong.yml")


def test_no_service_runs_as_root_or_opens_a_port_and_every_server_has_a_health_check():
    assert {service["user"] for service in SERVICES.values()} == {"1000:1000"}
    assert [name for name, service in SERVICES.items() if "ports" in service] == []
    assert [name for name, service in SERVICES.items() if "healthcheck" not in service] == ["desktop"]


def test_a_member_mounts_no_other_members_token_or_state():
    for name in SERVICES.keys() - {"broker"}:
        assert set(mounts(SERVICES[name]).values()) <= {f"{name}-token", f"{name}-home", "switches"}


def test_every_volume_is_declared_and_mounted_on_a_folder_that_the_image_gives_to_its_user():
    used = [mounts(service) for service in SERVICES.values()]
    assert {volume for each in used for volume in each.values()} == load_compose()["volumes"].keys()
    assert {place for each in used for place in each} <= {IMAGE_HOME, *DOCKERFILE.read_text().split()}


def test_the_scenario_passes_as_plain_processes_and_every_service_stops_cleanly(tmp_path):
    with PlainFleet(tmp_path, {"FLEET_ADDRESS": f"127.0.0.1:{free_port()}"}) as fleet:
        fleet.up()
        assert fleet.processes["desktop"].wait() == 0, fleet.logs()
        assert [fleet.stop(name) for name in ("alpha", "beta", "broker")] == [0, 0, 0], fleet.logs()
    tokens = [path.read_text().strip() for path in tmp_path.glob("volumes/*-token/token")]
    assert len(set(tokens)) == 3
    assert not any(token in fleet.logs() for token in tokens)
