"""One schedule: a fleet is set up, put through a storm that its seed decides, healed, and required to converge."""

from functools import partial

from stead.messages.protocol import HEARTBEAT_S
from tests.simulation.actions import Faults, Hands, Users
from tests.simulation.fleet import Fleet
from tests.simulation.moves import Moves
from tests.simulation.world import Violation

_STORM_S = 20.0
_ACTIONS = 70
# The longest backoff and a margin. It is less than the periodic sweep's interval, which must not be what saves a run.
HEALING_LIMIT_S = 330.0


def run_schedule(seed, on_trace=None):
    """Returns how often each fault and path occurred, or raises Violation."""
    with Fleet(seed, max_payload=(2300, 4096, 2**20)[seed % 3], on_trace=on_trace) as fleet:
        _set_up(fleet)
        _storm(fleet, moves := Moves(fleet))
        _heal(fleet)
        _converge(fleet)
        _unlock_and_retry(fleet)
        fleet.world.run_for(2 * HEARTBEAT_S)  # so that looks end, and every desktop hears of a restart
        _converge(fleet)
        moves.finish()
        _converge(fleet)
        fleet.witness.moves.check_end()
        fleet.witness.check_work(host.disk for host in fleet.hosts.values())
        return fleet.world.counts


def _set_up(fleet):
    hosts, hands = [fleet.add_host("host1"), fleet.add_host("host2")], Hands(fleet)
    for _ in range(fleet.world.random.randrange(10)):
        hands.perform("add")
    desktops = [fleet.add_desktop("desk1"), fleet.add_desktop("desk2")]
    for desktop in desktops:
        name = "app" if fleet.world.chance(0.8) else None  # one project on both hosts, whose tasks can move
        for host in hosts:
            project = fleet.add_project(desktop, host, name=name)
        desktop.process.step(partial(desktop.desk.tasks.create, project.id, "first", host=host.name, wait=False))
    for host in hosts:
        host.back_up()
    if fleet.world.chance(0.5):
        fleet.world.note("two processes on one desktop file")
        fleet.add_desktop("desk1b", file_of=desktops[0])


def _storm(fleet, moves):
    """Each schedule leaves some faults out and turns others up, which reaches more than one even mix would."""
    world, random, network = fleet.world, fleet.world.random, fleet.network
    network.drop_rate = random.choice([0, 0.05, 0.15, 0.3])
    network.duplicate_rate = random.choice([0, 0.1, 0.5])
    network.delay_rate = random.choice([0.02, 0.2, 0.6])
    network.longest_delay_s = random.choice([0.05, 0.5, 2, 8])
    for host in fleet.hosts.values():
        host.disk.failure_rates = {operation: random.choice([0, 0.2, 0.5]) for operation in host.disk.failure_rates}
        host.disk.slow_rate = random.choice([0, 0.15])
    stall_rate = random.choice([0, 0.03, 0.15])
    weights = {
        (source, action): weight * random.choice([0, 1, 1, 3] if isinstance(source, Faults) else [0.5, 1, 2])
        for source in (Users(fleet), moves, Hands(fleet), Faults(fleet))
        for action, weight in source.WEIGHTS.items()
    }
    for source, action in random.choices([*weights], [*weights.values()], k=_ACTIONS):
        for machine in fleet.machines:
            if machine.process:
                machine.process.stall_rate = stall_rate
        source.perform(action)
        world.run_for(0 if world.chance(0.2) else random.expovariate(0.8 * _ACTIONS / _STORM_S))


def _heal(fleet):
    fleet.world.note("healing")
    fleet.is_healed = True
    fleet.network.calm()
    for host in fleet.hosts.values():
        host.disk.mend()
    for machine in fleet.machines:
        machine.start()
        machine.process.stall_rate, machine.process.steps_to_crash = 0, None
        machine.process.thaw()
    for desktop in fleet.desktops:
        for host in fleet.hosts:
            desktop.core.add_host(host)


def _unlock_and_retry(fleet):
    for host in fleet.hosts.values():
        for _, worktree in host.disk.worktrees():
            worktree.locked = None
        host.workspaces.look_soon()
    for desktop in fleet.desktops[:2]:
        for row in desktop.core.rows.tombstones():
            desktop.desk.resources.retry(row.id, host=row.host)


def _converge(fleet):
    started_s = fleet.world.now
    if not fleet.world.run_until(lambda: not any(_unsettled(fleet)), HEALING_LIMIT_S, every_s=0.25):
        raise Violation("after healing, everything converges", "; ".join(_unsettled(fleet)))
    taken_s = fleet.world.now - started_s
    fleet.world.note(f"converged within {next(s for s in (2, 10, 60, HEALING_LIMIT_S) if taken_s <= s):03.0f} s")


def _unsettled(fleet):
    if any(process is None or process.alive for process, _ in fleet.witness.open_calls):
        yield "a call is open"
    if any(desktop.process.errands for desktop in fleet.desktops):
        yield "a move is under way"
    for host in fleet.hosts.values():
        yield from _unrecorded(host)
        for desktop in fleet.desktops:
            connection = desktop.core.connections.get(host.name)
            if not (connection and connection.is_reachable):
                yield f"{desktop.name} does not reach {host.name}"
            # The witness has already held the rows to this cursor.
            if fleet.witness.cursor(desktop, host.name) != (host.epoch, host.registry.revision):
                yield f"{desktop.name} is behind {host.name}"
    for desktop in fleet.desktops[:2]:
        yield from _unfinished(fleet, desktop)


def _unrecorded(host):
    for repository, worktree in host.disk.worktrees():
        if host.workspaces.records.get(repository.stamp) and not host.workspaces.records.get(worktree.stamp):
            yield f"{host.name} does not list {worktree.path}"


def _unfinished(fleet, desktop):
    rows = fleet.witness.rows(desktop)
    failed = [row for row in rows if fleet.witness.is_terminal(row)]
    # A repository's tombstone waits for those inside it, so one that has failed holds it up.
    held_up = {(row.host, resource_id) for row in failed for resource_id in (row.id, row.scope)}
    for row in rows:
        if row.attempt and (row.host, row.id) not in held_up:
            yield f"{desktop.name} still has a tombstone on {row.id}, which is {row.listing}"
        if row.listing == "unlisted" and desktop.core.bindings.owners(row.host, row.id):
            yield f"{desktop.name} does not know what became of {row.id}"
