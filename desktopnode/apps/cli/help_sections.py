"""Where each command stands in `stead --help`: by job, the daily ones first."""

from typing import Any

from typer.core import TyperGroup

SECTIONS = {
    "Every day": ("new", "ls", "diff", "land", "rm", "ui"),
    "Set up": ("init", "trust", "shell-init", "doctor"),
    "Find a task": ("show", "path", "cd"),
    "Agents": ("attach", "send", "screen", "wait", "seen", "report", "mcp"),
    "Run commands": ("run", "ps", "logs", "stop", "activate", "deactivate"),
    "Keep up and share": ("conflicts", "update", "push"),
    "Go back": ("history", "checkpoint", "rewind", "unland", "restore"),
    "Clean up": ("clean", "du", "trash", "retry", "untrack"),
    "Other machines": ("host", "move", "pull", "forward", "sync", "join", "broker"),
    "Manage": ("project", "task", "branch", "conversation", "automation"),
}


class SectionedGroup(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:  # typer keeps both types private
        summaries = {name: each.short_help for name, each in self.commands.items() if not each.hidden}
        width = max(map(len, summaries), default=0)
        others = [name for name in summaries if not any(name in names for names in SECTIONS.values())]
        for title, names in (*SECTIONS.items(), ("Other", others)):
            if rows := [(name.ljust(width), summaries[name]) for name in names if name in summaries]:
                with formatter.section(title):
                    formatter.write_dl(rows)
