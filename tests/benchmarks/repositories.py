"""The repositories that the benchmark works on. One that it is given is cloned, and never changed."""

from tests.support.git import commit, git, make_repository


def small(path):
    return make_repository(path, {f"src/part{n % 5}/file{n}.py": f"value = {n}\n" * 40 for n in range(50)})


def wide(path, files=3000):
    """Each file has content of its own."""
    names = (f"src/part{n // 200}/unit{n // 20}/file{n}.py" for n in range(files))
    make_repository(path, {name: "".join(f"{name} = {line}\n" for line in range(40)) for name in names})
    git(path, "gc", "--quiet")
    return path


def history(path):
    """20,000 commits over 2,000 files, with 3,000 branches, 1,000 tags and 1,000 remote branches."""
    stream = []
    for number in range(1, 20_001):
        content = f"revision {number}\n" * 20
        stream.append(
            f"commit refs/heads/main\nmark :{number}\n"
            f"committer Test <test@example.com> {1_600_000_000 + number} +0000\n"
            f"data 6\nChange\nM 644 inline dir{number % 40}/file{number % 2000}.txt\ndata {len(content)}\n{content}\n"
        )
    for number in range(5000):
        prefix = ("heads/topic", "heads/fix", "heads/user/work", "tags/v", "remotes/origin/topic")[number % 5]
        stream.append(f"reset refs/{prefix}-{number}\nfrom :{1 + number * 4}\n\n")
    path.mkdir()
    git(path, "init", "--quiet")
    git(path, "fast-import", "--quiet", input="".join(stream).encode())
    git(path, "gc", "--quiet")
    git(path, "reset", "--quiet", "--hard")
    return path


MADE = {"small": small, "history": history}


def prepare(source, path):
    if source in MADE:
        return MADE[source](path)
    git(path.parent, "clone", "--quiet", source, path)
    return path


def text_files(repo, count):
    """Spread evenly over the tree."""
    entries = (entry.split("\t", 1) for entry in git(repo, "ls-files", "--eol", "-z").split("\0") if entry)
    names = [name for eol, name in entries if eol.startswith("i/lf") and "/.git" not in f"/{name}"]
    return names[:: max(1, len(names) // count)][:count]


def append_line(file):
    with open(file, "a") as opened:
        opened.write("one more line\n")


def commit_changes(repo, batches):
    for names in batches:
        for name in names:
            append_line(repo / name)
        head = commit(repo)
    return head
