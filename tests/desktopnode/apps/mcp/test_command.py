import asyncio
import subprocess
import sys

from tests.support.fixtures import STEAD, Site
from tests.support.landing import Shop
from tests.support.process_host import end_processes_under


def test_the_real_command_finds_its_task_and_state_folder_with_a_stripped_environment(repo, tmp_path, monkeypatch):
    from mcp import Client, StdioServerParameters

    monkeypatch.setenv("STEAD_HOME", str(home := tmp_path / "elsewhere"))
    strays = []

    async def note(message):
        strays.append(message)

    async def use(folder):
        server = StdioServerParameters(command=STEAD[0], args=[*STEAD[1:], "mcp"], cwd=folder)
        async with Client(server, message_handler=note) as client:
            started = await client.call_tool("start_subtask", {"name": "pärt", "command": ["echo", "✓"]})
            await client.call_tool("wait_for_tasks", {"tasks": ["pärt"]})
            log = await client.call_tool("read_log", {"task": "pärt"})
            return started.structured_content["task"], log.structured_content["text"]

    with Site(home, home, "local") as site:
        task, text = asyncio.run(use(Shop(site.desk, repo).task("lead")))
        assert (task["parent_id"], text, strays) == (site.desk.tasks.find("lead").id, "✓\n", [])
    end_processes_under(tmp_path)


def test_only_this_command_needs_the_sdk_and_it_says_how_to_get_it():
    program = "import sys; sys.modules['mcp'] = None; from stead.desktopnode.apps.cli.main import main; main()"
    helped, served = (
        subprocess.run([sys.executable, "-P", "-c", program, word], capture_output=True, text=True, input="")
        for word in ("--help", "mcp")
    )
    assert helped.returncode == 0 and "mcp" in helped.stdout
    assert (served.returncode, served.stdout) == (1, "") and "stead[mcp]" in served.stderr
