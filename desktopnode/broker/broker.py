"""The API behind `stead broker`."""

import os
import socket
import ssl
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

import msgspec

from stead.actors.links.nats.access import DEFAULT_PORT, BrokerAccess, Endpoint, Role, parse_address, read_text
from stead.actors.links.nats.invitation import Invitation
from stead.actors.state.home import state_home, write_atomically
from stead.desktopnode.broker import configuration, keys, process
from stead.desktopnode.broker.roster import Member, Roster
from stead.messages import subjects
from stead.messages.errors import BadSettings, BrokerError, InvalidInput, NameTaken, NotFound

_LOOPBACK = f"127.0.0.1:{DEFAULT_PORT}"
_LOOPBACK_OF_WILDCARD = {"0.0.0.0": "127.0.0.1", "::": "::1"}


class BrokerStatus(msgspec.Struct, frozen=True):
    address: str
    listen: str
    configuration: str
    pid: int | None
    members: list[Member]


class Broker:
    """The broker whose files are in this machine's state folder. Changes reach a running one before they return."""

    def __init__(self, home: str | os.PathLike[str] | None = None) -> None:
        self.folder = state_home(home) / "broker"
        self._roster = self.folder / "members.json"
        self._configuration = self.folder / "nats-server.conf"
        self._ca = self.folder / "ca.pem"
        self._certificate = self.folder / "certificate.pem"
        self._private_key = self.folder / "key.pem"
        self._pid_file = self.folder / "nats-server.pid"

    def init(self, address: str | None = None, *, listen: str | None = None) -> BrokerStatus:
        """Sets a broker up. `address` is where members reach it, and where it listens unless `listen` differs."""
        roster = _moved(Roster(_LOOPBACK, _LOOPBACK), address, listen)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        with process.locked(self.folder / "edit.lock", wait=True):
            if self._roster.exists():
                raise BrokerError(f"A broker is already set up in {self.folder}.", hint="stead broker ls")
            paths = (self._ca, self._certificate, self._private_key)
            for path, content in zip(paths, keys.new_certificates(), strict=True):
                write_atomically(path, content)
            self._apply(roster)
            return self._status(roster)

    def status(self) -> BrokerStatus:
        """Returns its address, its members, and its process id if it is running."""
        with self._editing() as roster:
            return self._status(roster)

    def serve(
        self,
        address: str | None = None,
        *,
        listen: str | None = None,
        on_start: Callable[[BrokerStatus], None] = lambda status: None,
    ) -> NoReturn:
        """Replaces this process with nats-server. A new address is remembered."""
        program = process.find_program()
        with self._editing() as saved, process.locked(self._pid_file, wait=False) as pid_file:
            if pid_file is None:
                pid = process.running_pid(self._pid_file)
                raise BrokerError(f"The broker is already running, as process {pid}.", hint="stead broker ls")
            roster = _moved(saved, address, listen)
            _check_can_listen(parse_address(roster.listen))
            self._write_configuration(roster)
            roster.save(self._roster)
            on_start(self._status(roster, os.getpid()))
            process.become_server(program, self._configuration, pid_file)

    def invite(
        self, role: Role, name: str, hosts: Sequence[str] = (), *, address: str | None = None, replace: bool = False
    ) -> Invitation:
        """Admits a member, and returns its invitation.

        With `replace`, the member's earlier token stops working, and it keeps its hosts unless others are given.
        """
        name = subjects.check_host_name(name) if role == "host" else subjects.check_name(name, role)
        with self._editing() as roster:
            earlier = _namesake(roster, role, name, replace)
            granted = roster.checked_hosts(hosts or (earlier.hosts if earlier else []))
            _check_grants(role, name, granted, roster)
            endpoint = _connectable(address or roster.address, parse_address(roster.address).port)
            key = keys.new_login_key()
            invitation = Invitation(role, name, endpoint.address, key.seed, self._pinned_ca(), granted)
            roster.put(Member(role, name, key.public, granted))
            self._apply(roster)
        return invitation

    def grant(self, desktop: str, hosts: Sequence[str]) -> Member:
        """Lets a desktop reach these hosts too."""
        with self._editing() as roster:
            member = roster.desktop(desktop)
            roster.put(msgspec.structs.replace(member, hosts=roster.checked_hosts([*member.hosts, *hosts])))
            self._apply(roster)
            return roster.desktop(desktop)

    def withdraw(self, desktop: str, hosts: Sequence[str]) -> Member:
        """Keeps a desktop from reaching these hosts any longer."""
        with self._editing() as roster:
            roster.put(roster.desktop(desktop).without(roster.checked_hosts(hosts)))
            self._apply(roster)
            return roster.desktop(desktop)

    def revoke(self, name: str, role: Role | None = None) -> list[Member]:
        """Removes a member, and a host's grants with it, so that nobody reaches a later host of that name unasked."""
        with self._editing() as roster:
            revoked = [member for member in roster.members if member.name == name and role in (None, member.role)]
            if not revoked:
                raise NotFound(f"The broker has no {role or 'member'} {name!r}.", hint="stead broker ls")
            hosts = [member.name for member in revoked if member.role == "host"]
            roster.members = [member.without(hosts) for member in roster.members if member not in revoked]
            self._apply(roster)
        return revoked

    @contextmanager
    def _editing(self) -> Iterator[Roster]:
        if not self._roster.exists():
            raise BrokerError(f"No broker is set up in {self.folder.parent}.", hint="stead broker init")
        with process.locked(self.folder / "edit.lock", wait=True):
            yield Roster.load(self._roster)

    def _apply(self, roster: Roster) -> None:
        """Saves last, so that running an interrupted command again repeats all of it."""
        process.reload(self._pid_file, self._write_configuration(roster))
        roster.save(self._roster)

    def _write_configuration(self, roster: Roster) -> BrokerAccess:
        """Returns a login that no earlier configuration admits."""
        witness, listen = keys.new_login_key(), parse_address(roster.listen)
        text = configuration.render(roster, witness.public, self._certificate, self._private_key)
        write_atomically(self._configuration, text.encode())
        endpoint = Endpoint(_LOOPBACK_OF_WILDCARD.get(listen.host, listen.host), listen.port)
        return BrokerAccess([endpoint], seed=witness.seed, pinned_ca=self._pinned_ca())

    def _pinned_ca(self) -> bytes:
        try:
            return ssl.PEM_cert_to_DER_cert(read_text(self._ca, "the broker's CA", "").strip())
        except ValueError:
            raise BadSettings(f"{self._ca} is damaged. Restore it from a backup.") from None

    def _status(self, roster: Roster, pid: int | None = None) -> BrokerStatus:
        pid = pid or process.running_pid(self._pid_file)
        return BrokerStatus(roster.address, roster.listen, str(self._configuration), pid, roster.members)


def _moved(roster: Roster, address: str | None, listen: str | None) -> Roster:
    reached_at = _connectable(address or roster.address, parse_address(roster.address).port)
    listens_at = parse_address(listen or address or roster.listen, reached_at.port)
    if listen and not address and roster.address == roster.listen:
        host = reached_at.host if listens_at.host in _LOOPBACK_OF_WILDCARD else listens_at.host
        reached_at = Endpoint(host, listens_at.port)
    return Roster(reached_at.address, listens_at.address, roster.members)


def _connectable(address: str, default_port: int) -> Endpoint:
    endpoint = parse_address(address, default_port)
    if endpoint.host in _LOOPBACK_OF_WILDCARD:
        raise InvalidInput(
            f"Members cannot connect to {endpoint.host}. Give this machine's name or address, and listen on that.",
            hint=f"stead broker serve --address THIS-MACHINE --listen {endpoint.host}",
        )
    return endpoint


def _check_can_listen(endpoint: Endpoint) -> None:
    try:
        family, _, _, _, address = socket.getaddrinfo(endpoint.host, endpoint.port, type=socket.SOCK_STREAM)[0]
        socket.create_server(address, family=family).close()
    except (OSError, UnicodeError) as error:
        raise BrokerError(
            f"The broker cannot listen on {endpoint.address}: {error}.", hint="stead broker serve --listen ADDRESS:PORT"
        ) from None
    if Endpoint(str(address[0])).is_loopback and not endpoint.is_loopback:
        raise BrokerError(
            f"On this machine {endpoint.host} means {address[0]}, which no other machine can reach.",
            hint="stead broker serve --listen 0.0.0.0",
        )


def _namesake(roster: Roster, role: Role, name: str, replace: bool) -> Member | None:
    for member in roster.members:
        if member.role == role and member.name.lower() == name.lower():
            if replace and member.name == name:
                return member
            raise NameTaken(
                f"The broker already has the {role} {member.name}. A new token would end its old one.",
                hint=f"stead broker invite {role} {member.name} --replace",
            )
    return None


def _check_grants(role: Role, name: str, granted: list[str], roster: Roster) -> None:
    if role == "host" and granted:
        raise InvalidInput("Only a desktop is granted hosts.", hint=f"stead broker invite host {name}")
    if role == "desktop" and not granted:
        choices = " ".join(f"--host {host}" for host in roster.host_names())
        raise InvalidInput(
            "A desktop reaches only the hosts that it is granted, and none was named.",
            hint=f"stead broker invite desktop {name} {choices}" if choices else "stead broker invite host NAME",
        )
