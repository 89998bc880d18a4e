"""The embedded stack on a disk that is full, and after a power cut."""

import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import pytest

from tests.support.command import Commands
from tests.support.provider import Gate, Provider, text, verdict

pytestmark = pytest.mark.timeout(300)

NO_SPACE = "no space is left on its disk"


@pytest.fixture
def redraft(tmp_path):
    with Provider() as provider, closing(Commands(tmp_path, **provider.env)) as commands:
        commands.provider = provider
        yield commands


@pytest.fixture
def small_disk(redraft):
    """A real file system of 2 MB as the data directory. Only the commands have it mounted."""
    data = redraft.env["REDRAFT_DATA_DIR"]
    data.mkdir()
    script = 'mount -t tmpfs -o size=2m small "$0" && echo mounted && read -r _'
    if sys.platform != "linux":
        pytest.skip("it needs Linux's namespaces")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(["unshare", "-rm", "sh", "-c", script, data], **pipes) as holder:
        if not holder.stdout.readline():
            pytest.skip("this machine lets no user mount a file system")
        redraft.prefix = ["nsenter", "-U", "-m", "--preserve-credentials", f"--target={holder.pid}"]
        redraft.prefix += ["env", f"--chdir={redraft.folder}"]
        yield Path(f"/proc/{holder.pid}/root{data}")


def fill(disk):
    with suppress(OSError), (disk / "filler").open("ab", buffering=0) as file:
        while file.write(bytes(4096)):
            pass


def test_a_full_disk_is_named_at_once_and_what_was_saved_goes_on(redraft, small_disk):
    fill(small_disk)
    fresh = redraft("run", "Describe tea")
    assert fresh.code == 2 and NO_SPACE in fresh.err, fresh.err
    (small_disk / "filler").unlink()

    first, second = Gate(), Gate()
    draft = " ".join(f"word{number}" for number in range(1_000))  # more than a page of the file
    redraft.provider.script(
        writer=[text(draft).held(first)], critic=[verdict(3, draft).held(second)]
    )
    running = redraft.start("run", "Describe tea")
    first.wait()
    fill(small_disk)
    first.release()
    running.expect(NO_SPACE)
    (small_disk / "filler").unlink()
    second.wait()  # with room again, it went on
    assert len(redraft.provider.requests) == 2

    fill(small_disk)
    second.release()
    running.expect(NO_SPACE).expect("were not saved").expect("Stopped waiting")
    assert running.finish().code == 2

    fill(small_disk)
    refused = redraft("submit", "Describe coffee")
    assert (refused.code, refused.out) == (2, "") and NO_SPACE in refused.err
    [kept] = redraft("list", "--json").json
    assert (kept["status"], kept["iterations"]) == ("running", 1)


def test_zeros_left_by_a_power_cut_are_cut_off_and_a_copy_is_kept(redraft):
    kept = redraft("submit", "Describe tea").out.strip()
    data = redraft.env["REDRAFT_DATA_DIR"]
    [file] = data.glob("appendonlydir/*.incr.aof")
    damaged = file.read_bytes() + b"*1\r\n$5\r\nMULTI\r\n*" + bytes(5_000)
    file.write_bytes(damaged)

    listed = redraft("list", "--json")
    assert [run["run_id"] for run in listed.json] == [kept]
    [copy] = data.glob("*.damaged-*")
    assert copy.read_bytes() == damaged and copy.name in listed.err.replace("\n", "")

    # Damage before the end is the user's to decide on, with a command that works.
    file.write_bytes(file.read_bytes() + b"junk\r\n*1\r\n$4\r\nPING\r\n")
    refused = redraft("list")
    assert refused.code == 2
    repair = refused.err.partition("repair it with: ")[2]
    subprocess.run(repair, shell=True, input=b"y\n", check=True, capture_output=True)
    assert [run["run_id"] for run in redraft("list", "--json").json] == [kept]
