import os
import resource
from contextlib import suppress
from itertools import count

import pytest

from nodewake.connectors.checkpoints import Checkpoint, StateFolder, encode_state
from nodewake.models.errors import InputError

OLD, NEW, NEXT = (Checkpoint(positions={"topic": {0: n}}, states={"a": {"key": b"state"}}) for n in (1, 2, 3))


def test_two_jobs_cannot_share_a_state_folder(tmp_path):
    with StateFolder(tmp_path).locked(), pytest.raises(InputError, match="Another job"), StateFolder(tmp_path).locked():
        pass


def saved(path, *checkpoints):
    folder = StateFolder(path)
    folder.create()
    for checkpoint in checkpoints:
        folder.save(checkpoint)
    return folder


def test_any_cut_or_flipped_byte_falls_back_says_so_and_keeps_the_file(tmp_path, caplog):
    folder = saved(tmp_path, OLD, NEW)
    before, whole = folder.previous.read_bytes(), folder.file.read_bytes()
    assert folder.load() == NEW
    cuts = [whole[:size] for size in range(len(whole))]
    masks = [3, 255, *(1 << bit for bit in range(8))]  # 3 turns format 2 into format 1
    flips = [whole[:at] + bytes([byte ^ mask]) + whole[at + 1 :] for at, byte in enumerate(whole) for mask in masks]
    for damaged in cuts + flips:
        caplog.clear()
        folder.previous.write_bytes(before)
        folder.file.write_bytes(damaged)
        assert folder.load() == folder.load() == OLD
        (kept,), (said,) = tmp_path.glob("*damaged*"), caplog.messages
        assert kept.read_bytes() == damaged
        assert kept.name in said
        kept.unlink()


@pytest.mark.parametrize("earlier", [[], [OLD]])
def test_without_a_sound_checkpoint_the_job_does_not_start_afresh(tmp_path, earlier):
    folder = saved(tmp_path, *earlier, NEW)
    files = list(tmp_path.glob("checkpoint*"))
    for file in files:
        file.write_bytes(b"\x81")
    with pytest.raises(InputError, match=r"damaged.*no sound one"):
        folder.load()
    assert all(file.read_bytes() == b"\x81" for file in files)


@pytest.mark.parametrize("checksum", [True, False])
def test_a_newer_format_is_refused_and_not_skipped(tmp_path, checksum):
    folder = saved(tmp_path, OLD, Checkpoint(3))
    if not checksum:
        folder.file.write_bytes(encode_state(Checkpoint(3)))
    content = folder.file.read_bytes()
    with pytest.raises(InputError, match="format 3, which needs a newer"):
        folder.load()
    assert folder.file.read_bytes() == content


def test_a_crash_at_any_step_of_saving_leaves_a_good_checkpoint(tmp_path, monkeypatch):
    def crashing(call, steps, at):
        def step(*arguments):
            if next(steps) == at:
                raise SystemExit
            return call(*arguments)

        return step

    found = []
    for at in range(5):
        folder, steps = saved(tmp_path / str(at), OLD, NEW), count()
        with monkeypatch.context() as patch, suppress(SystemExit):
            for name in ("fsync", "replace"):
                patch.setattr(os, name, crashing(getattr(os, name), steps, at))
            folder.save(NEXT)
        found.append(folder.load())
    assert found == [NEW, NEW, NEW, NEXT, NEXT]


def test_a_write_that_is_refused_halfway_names_the_file_and_spoils_nothing(tmp_path):
    folder, limits = saved(tmp_path, OLD, NEW), resource.getrlimit(resource.RLIMIT_FSIZE)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    resource.setrlimit(resource.RLIMIT_FSIZE, (20, limits[1]))
    try:
        with pytest.raises(OSError, match=r"Cannot write .*checkpoint.msgpack: File too large"):
            folder.save(NEXT)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
