from jsondrop.model.messages import MessageBatch
from jsondrop.pipeline.spool import MEMORY_FOR_ONE, MEMORY_TO_REWIND, Spool, SpoolBudget

FRAMES = [b"a", b"", b"b" * MEMORY_FOR_ONE, b"c"]


def filled(budget):
    spool = Spool(budget)
    for frame in FRAMES:
        spool.append(frame)
    return spool


def test_frames_move_to_disk_in_order_and_give_their_budget_back(tmp_path):
    budget = SpoolBudget(tmp_path, disk_left=2 * MEMORY_FOR_ONE)
    spool = filled(budget)
    assert b"".join(spool.pieces()) == b"".join(FRAMES)
    assert budget.disk_left < MEMORY_FOR_ONE
    spool.close()
    assert budget == SpoolBudget(tmp_path, disk_left=2 * MEMORY_FOR_ONE)


def test_batches_come_back_in_order_from_memory_and_disk_and_give_their_budget_back(tmp_path):
    budget, line = SpoolBudget(tmp_path, disk_left=20 * MEMORY_FOR_ONE), b"x" * (MEMORY_FOR_ONE // 3) + b"\n"
    batches = [
        MessageBatch(text, 1, 1, at) for at, text in enumerate([b"{}\n", line, line, line, b"{}\n"] * 2)
    ]
    spools, whole = [Spool(budget) for _ in range(5)], budget.memory_left
    for spool in spools:
        before = budget.memory_left
        for batch in batches:
            spool.add_batch(batch)
            assert before - budget.memory_left <= MEMORY_FOR_ONE
        assert list(spool.batches()) == batches
    assert whole // 2 <= budget.memory_left < whole - MEMORY_FOR_ONE
    for spool in spools:
        spool.close()
    assert budget == SpoolBudget(tmp_path, disk_left=20 * MEMORY_FOR_ONE)


def test_past_the_budget_all_frames_are_dropped(tmp_path):
    budget = SpoolBudget(tmp_path, disk_left=MEMORY_FOR_ONE)
    assert filled(budget).dropped
    assert budget == SpoolBudget(tmp_path, disk_left=MEMORY_FOR_ONE)


def test_a_failing_disk_drops_them_too_and_the_cause_is_kept(tmp_path):
    (tmp_path / "file").touch()
    spool = filled(SpoolBudget(tmp_path / "file" / "spool", disk_left=2 * MEMORY_FOR_ONE))
    assert spool.dropped
    assert "Not a directory" in spool.failure


def test_a_folder_that_was_removed_is_made_again(tmp_path):
    budget = SpoolBudget(tmp_path / "gone", disk_left=2 * MEMORY_FOR_ONE)
    assert not filled(budget).dropped
    (tmp_path / "gone").rmdir()
    budget.scratch_file().close()


def test_a_scratch_file_takes_its_room_from_the_spools(tmp_path):
    budget = SpoolBudget(tmp_path, disk_left=2 * MEMORY_FOR_ONE)
    with budget.scratch_file() as scratch:
        scratch.write(bytes(MEMORY_FOR_ONE))
        assert filled(budget).dropped
    assert not filled(budget).dropped


def test_a_rewind_buffer_may_overdraw_the_budget_and_gives_it_back(tmp_path):
    budget = SpoolBudget(tmp_path, disk_left=0, memory_left=0)
    buffer = budget.rewind_buffer()
    for text in (b"a" * MEMORY_TO_REWIND, b"b"):
        buffer.append(text)
        assert buffer.read(0, 1) == b"a"
    assert (buffer.read(MEMORY_TO_REWIND - 1, 5), budget.disk_left) == (b"ab", -buffer.size)
    buffer.close()
    assert budget == SpoolBudget(tmp_path, disk_left=0, memory_left=0)
