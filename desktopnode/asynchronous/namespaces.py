"""Each namespace of the desktop node, awaitable. Parameters, results and docstrings come from the blocking methods."""

# The rest is generated from the code by `./dev generate`.
from stead.desktopnode.agents.api import Agents
from stead.desktopnode.asynchronous.streams import streamed
from stead.desktopnode.asynchronous.workers import Facade, Workers, awaitable, returning
from stead.desktopnode.attention.api import Attentions
from stead.desktopnode.automations.api import Automations
from stead.desktopnode.branches.api import Branches
from stead.desktopnode.checkpoints.api import Checkpoints
from stead.desktopnode.conversations.api import Conversations
from stead.desktopnode.deletion.api import Deletions
from stead.desktopnode.forwarding.api import Forwarding
from stead.desktopnode.forwarding.forward import Forward
from stead.desktopnode.hosts.api import Hosts
from stead.desktopnode.housekeeping.api import Housekeeping
from stead.desktopnode.landing.api import Landings
from stead.desktopnode.moving.api import Moving
from stead.desktopnode.node import DesktopNode
from stead.desktopnode.processes.activation import Activations
from stead.desktopnode.processes.api import Processes
from stead.desktopnode.processes.streams import ProcessInput
from stead.desktopnode.processes.terminals import Terminals
from stead.desktopnode.projects.api import Projects
from stead.desktopnode.pulling.api import Pulling
from stead.desktopnode.pushing.api import Pushing
from stead.desktopnode.resources.api import Resources
from stead.desktopnode.review.api import Review
from stead.desktopnode.settings.api import Settings
from stead.desktopnode.subtasks.api import Subtasks
from stead.desktopnode.tasks.api import Tasks
from stead.desktopnode.trash.api import Trash
from stead.desktopnode.updating.api import Updating
from stead.desktopnode.workspaces.api import Workspaces


class AsyncForward(Facade[Forward]):
    ports = awaitable(Forward.ports)
    wait = awaitable(Forward.wait, only_waits=True)
    close = awaitable(Forward.close)


class AsyncProcessInput(Facade[ProcessInput]):
    write = awaitable(ProcessInput.write)
    close = awaitable(ProcessInput.close)


class AsyncActivations(Facade[Activations]):
    activate = awaitable(Activations.activate)
    wait = awaitable(Activations.wait, only_waits=True)
    deactivate = awaitable(Activations.deactivate)
    scripts = awaitable(Activations.scripts)
    trust = awaitable(Activations.trust)


class AsyncAgents(Facade[Agents]):
    get = awaitable(Agents.get)
    conversation = awaitable(Agents.conversation)
    check = awaitable(Agents.check)
    start = awaitable(Agents.start)
    restart = awaitable(Agents.restart)


class AsyncAttentions(Facade[Attentions]):
    mark_seen = awaitable(Attentions.mark_seen)
    claim_alert = awaitable(Attentions.claim_alert)
    wait = awaitable(Attentions.wait, only_waits=True)


class AsyncAutomations(Facade[Automations]):
    list = awaitable(Automations.list)
    get = awaitable(Automations.get)
    find = awaitable(Automations.find)
    create = awaitable(Automations.create)
    edit = awaitable(Automations.edit)
    pause = awaitable(Automations.pause)
    resume = awaitable(Automations.resume)
    delete = awaitable(Automations.delete)
    run_now = awaitable(Automations.run_now)
    history = awaitable(Automations.history)
    get_run = awaitable(Automations.get_run)
    wait_run = awaitable(Automations.wait_run, only_waits=True)
    start = awaitable(Automations.start)
    stop = awaitable(Automations.stop)
    is_firing = awaitable(Automations.is_firing)
    install_service = awaitable(Automations.install_service)
    uninstall_service = awaitable(Automations.uninstall_service)


class AsyncBranches(Facade[Branches]):
    list = awaitable(Branches.list)
    find = awaitable(Branches.find)
    delete = awaitable(Branches.delete)


class AsyncCheckpoints(Facade[Checkpoints]):
    history = awaitable(Checkpoints.history)
    take = awaitable(Checkpoints.take)
    find = awaitable(Checkpoints.find)
    rewind = awaitable(Checkpoints.rewind)


class AsyncConversations(Facade[Conversations]):
    list = awaitable(Conversations.list)
    get = awaitable(Conversations.get)
    require = awaitable(Conversations.require)
    find = awaitable(Conversations.find)
    create = awaitable(Conversations.create)
    rename = awaitable(Conversations.rename)
    set_commands = awaitable(Conversations.set_commands)
    append = awaitable(Conversations.append)
    append_many = awaitable(Conversations.append_many)
    messages = awaitable(Conversations.messages)
    search = awaitable(Conversations.search)
    export = streamed(Conversations.export)
    start = awaitable(Conversations.start)
    collect = awaitable(Conversations.collect)
    collect_all_of = awaitable(Conversations.collect_all_of)
    delete = awaitable(Conversations.delete)


class AsyncDeletions(Facade[Deletions]):
    preview = awaitable(Deletions.preview)
    carry_out = awaitable(Deletions.carry_out)
    delete = awaitable(Deletions.delete)


class AsyncForwarding(Facade[Forwarding]):
    open = returning(AsyncForward, Forwarding.open)


class AsyncHosts(Facade[Hosts]):
    list = awaitable(Hosts.list)
    get = awaitable(Hosts.get)
    require = awaitable(Hosts.require)
    add = awaitable(Hosts.add)
    forget = awaitable(Hosts.forget)
    stop_local = awaitable(Hosts.stop_local)
    call = awaitable(Hosts.call)
    catch_up = awaitable(Hosts.catch_up)
    refresh = awaitable(Hosts.refresh)


class AsyncHousekeeping(Facade[Housekeeping]):
    disk_use = awaitable(Housekeeping.disk_use)
    judge = awaitable(Housekeeping.judge)
    offers = awaitable(Housekeeping.offers)
    clean = awaitable(Housekeeping.clean)
    doctor = awaitable(Housekeeping.doctor)


class AsyncLandings(Facade[Landings]):
    preview = awaitable(Landings.preview)
    land = awaitable(Landings.land)
    unland = awaitable(Landings.unland)


class AsyncMoving(Facade[Moving]):
    preview = awaitable(Moving.preview)
    move = awaitable(Moving.move)


class AsyncProcesses(Facade[Processes]):
    list = awaitable(Processes.list)
    get = awaitable(Processes.get)
    require = awaitable(Processes.require)
    find = awaitable(Processes.find)
    matching = awaitable(Processes.matching)
    start = awaitable(Processes.start)
    read = awaitable(Processes.read)
    read_all = streamed(Processes.read_all)
    follow = streamed(Processes.follow)
    wait = awaitable(Processes.wait, only_waits=True)
    input = returning(AsyncProcessInput, Processes.input)
    resize = awaitable(Processes.resize)
    interrupt = awaitable(Processes.interrupt)
    stop = awaitable(Processes.stop)
    remove = awaitable(Processes.remove)


class AsyncProjects(Facade[Projects]):
    list = awaitable(Projects.list)
    get = awaitable(Projects.get)
    find = awaitable(Projects.find)
    require = awaitable(Projects.require)
    add = awaitable(Projects.add)
    adopt = awaitable(Projects.adopt)
    clone = awaitable(Projects.clone)
    files_for = awaitable(Projects.files_for)
    send_files = awaitable(Projects.send_files)
    withdraw_files = awaitable(Projects.withdraw_files)
    rename = awaitable(Projects.rename)
    preview_delete = awaitable(Projects.preview_delete)
    delete = awaitable(Projects.delete)


class AsyncPulling(Facade[Pulling]):
    pull = awaitable(Pulling.pull)


class AsyncPushing(Facade[Pushing]):
    push = awaitable(Pushing.push)


class AsyncResources(Facade[Resources]):
    list = awaitable(Resources.list)
    get = awaitable(Resources.get)
    create = awaitable(Resources.create)
    delete = awaitable(Resources.delete)  # type: ignore[arg-type]  # an option could be called `self`
    pending = awaitable(Resources.pending)
    find_pending = awaitable(Resources.find_pending)
    retry = awaitable(Resources.retry)
    untrack = awaitable(Resources.untrack)
    wait_deleted = awaitable(Resources.wait_deleted, only_waits=True)
    sweep = awaitable(Resources.sweep)


class AsyncReview(Facade[Review]):
    diff = awaitable(Review.diff)
    patch = streamed(Review.patch)
    conflicts = awaitable(Review.conflicts)


class AsyncSettings(Facade[Settings]):
    user = awaitable(Settings.user)
    init = awaitable(Settings.init)


class AsyncSubtasks(Facade[Subtasks]):
    ancestors = awaitable(Subtasks.ancestors)
    start = awaitable(Subtasks.start)
    answer = awaitable(Subtasks.answer)


class AsyncTasks(Facade[Tasks]):
    list = awaitable(Tasks.list)
    get = awaitable(Tasks.get)
    require = awaitable(Tasks.require)
    matching = awaitable(Tasks.matching)
    deleted = awaitable(Tasks.deleted)
    find = awaitable(Tasks.find)
    create = awaitable(Tasks.create)
    rename = awaitable(Tasks.rename)
    set_status = awaitable(Tasks.set_status)
    archive = awaitable(Tasks.archive)
    unarchive = awaitable(Tasks.unarchive)
    preview_delete = awaitable(Tasks.preview_delete)
    delete = awaitable(Tasks.delete)
    repository_for = awaitable(Tasks.repository_for)


class AsyncTerminals(Facade[Terminals]):
    screen = awaitable(Terminals.screen)
    wait_for_change = awaitable(Terminals.wait_for_change, only_waits=True)
    send = awaitable(Terminals.send)
    attach = streamed(Terminals.attach)


class AsyncTrash(Facade[Trash]):
    list = awaitable(Trash.list)
    entry_of = awaitable(Trash.entry_of)
    total_bytes = awaitable(Trash.total_bytes)
    measure = awaitable(Trash.measure)
    find = awaitable(Trash.find)
    restore = awaitable(Trash.restore)
    empty = awaitable(Trash.empty)


class AsyncUpdating(Facade[Updating]):
    update = awaitable(Updating.update)
    fetch = awaitable(Updating.fetch)


class AsyncWorkspaces(Facade[Workspaces]):
    list = awaitable(Workspaces.list)
    get = awaitable(Workspaces.get)
    get_many = awaitable(Workspaces.get_many)
    find = awaitable(Workspaces.find)
    register = awaitable(Workspaces.register)
    preview_delete = awaitable(Workspaces.preview_delete)
    delete = awaitable(Workspaces.delete)


class AsyncNamespaces(Facade[DesktopNode]):
    refresh = awaitable(DesktopNode.refresh)
    sync = awaitable(DesktopNode.sync)

    def __init__(self, blocking: DesktopNode, workers: Workers) -> None:
        super().__init__(blocking, workers)
        self.activation = AsyncActivations(blocking.activation, workers)
        self.agents = AsyncAgents(blocking.agents, workers)
        self.attention = AsyncAttentions(blocking.attention, workers)
        self.automations = AsyncAutomations(blocking.automations, workers)
        self.branches = AsyncBranches(blocking.branches, workers)
        self.checkpoints = AsyncCheckpoints(blocking.checkpoints, workers)
        self.conversations = AsyncConversations(blocking.conversations, workers)
        self.deletions = AsyncDeletions(blocking.deletions, workers)
        self.forwarding = AsyncForwarding(blocking.forwarding, workers)
        self.hosts = AsyncHosts(blocking.hosts, workers)
        self.housekeeping = AsyncHousekeeping(blocking.housekeeping, workers)
        self.landing = AsyncLandings(blocking.landing, workers)
        self.moving = AsyncMoving(blocking.moving, workers)
        self.processes = AsyncProcesses(blocking.processes, workers)
        self.projects = AsyncProjects(blocking.projects, workers)
        self.pulling = AsyncPulling(blocking.pulling, workers)
        self.pushing = AsyncPushing(blocking.pushing, workers)
        self.resources = AsyncResources(blocking.resources, workers)
        self.review = AsyncReview(blocking.review, workers)
        self.settings = AsyncSettings(blocking.settings, workers)
        self.subtasks = AsyncSubtasks(blocking.subtasks, workers)
        self.tasks = AsyncTasks(blocking.tasks, workers)
        self.terminals = AsyncTerminals(blocking.terminals, workers)
        self.trash = AsyncTrash(blocking.trash, workers)
        self.updating = AsyncUpdating(blocking.updating, workers)
        self.workspaces = AsyncWorkspaces(blocking.workspaces, workers)
