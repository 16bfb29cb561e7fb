import os
import select
import subprocess
import termios

from tests.support.fixtures import STEAD
from tests.support.process_host import python, shell
from tests.support.waiting import until


class Window:
    """Runs `stead` on a terminal of its own."""

    def __init__(self, *args, piped_to=None):
        self.near, self.far = os.openpty()
        self.resize(100, 30)
        self.settings = termios.tcgetattr(self.far)
        self.seen = b""
        take_terminal = python("import os, sys; os.login_tty(0); os.execvp(sys.argv[1], sys.argv[1:])")
        pipeline = [*shell(f'"$@" | {piped_to}'), "sh"] if piped_to else []
        self.command = subprocess.Popen([*take_terminal, *pipeline, *STEAD, *args], stdin=self.far)

    def resize(self, columns, rows):
        termios.tcsetwinsize(self.near, (rows, columns))

    def type(self, keys):
        os.write(self.near, keys)

    def look(self):
        while select.select([self.near], [], [], 0)[0]:
            self.seen += os.read(self.near, 2**16)
        return self.seen

    def shows(self, text):
        until(lambda: text in self.look())
        return self.seen

    def exit_code(self):
        until(lambda: self.look() is not None and self.command.poll() is not None)
        self.look()
        assert termios.tcgetattr(self.far) == self.settings
        return self.command.returncode

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.command.kill()
        self.command.wait()
        os.close(self.near)
        os.close(self.far)
