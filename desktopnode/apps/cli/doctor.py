"""`stead doctor`."""

import typer

from stead import DiskError, Finding, Severity, StoreCorrupt, StoreTooNew, worst
from stead.desktopnode.apps.cli.common import open_desk
from stead.desktopnode.apps.cli.declaring import Commands
from stead.desktopnode.apps.shared import output, wording
from stead.desktopnode.apps.shared.output import Cell, Styled

app = Commands()

_FIXES = {
    StoreCorrupt.code: "Restore it from a backup, or move it aside.",
    StoreTooNew.code: "Upgrade Stead.",
}


@app.command("stead doctor")
def doctor() -> None:
    """Check git, watching, disks, databases, the broker and each host. Exits with 1 on an error."""
    try:
        with open_desk() as desk, output.progress("Checking"):
            findings = desk.housekeeping.doctor()
    except (StoreCorrupt, StoreTooNew, DiskError) as error:
        fix = _FIXES.get(error.code, "Free some space, or set STEAD_HOME to a folder of yours on a local disk.")
        findings = [Finding("desktop file", Severity.ERROR, error.message, fix)]
    output.result(findings, lambda: _print(findings))
    if worst(finding.severity for finding in findings) is Severity.ERROR:
        raise typer.Exit(1)


def _print(findings: list[Finding]) -> None:
    rows: list[tuple[Cell, ...]] = []
    for finding in findings:
        mark = Styled(finding.severity.value, wording.SEVERITY_STYLES[finding.severity])
        rows.append((mark, finding.host or "", finding.check, finding.message.partition("\n")[0]))
        if finding.fix:
            rows.append(("", "", Styled("fix", "bold"), finding.fix))
    output.print_table(None, rows)
